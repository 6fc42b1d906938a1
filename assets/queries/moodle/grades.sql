-- connection: moodle
-- Records: each numeric grade, on the day of its last change. Course and category totals are left out.
-- For MariaDB, MySQL 8 and PostgreSQL, with the table prefix mdl_. Days count from the course's start.
WITH log_span AS (
    SELECT MIN(timecreated) AS first_time, MAX(timecreated) AS last_time FROM mdl_logstore_standard_log
),
-- The courses of the last three years that have dates and whose log is complete. Keep this the same in every query.
courses AS (
    SELECT c.id, c.shortname, c.startdate, c.enddate, l.last_time
    FROM mdl_course c CROSS JOIN log_span l
    WHERE c.enddate > c.startdate
        AND c.startdate BETWEEN GREATEST(l.first_time, l.last_time - 3 * 365 * 86400) AND l.last_time
),
-- A user has a row in mdl_user_enrolments for each enrolment method, and has left when all have ended.
enrolments AS (
    SELECT ue.userid, c.id AS courseid, MIN(ue.status) AS min_status,
        MAX(CASE
            WHEN ue.timeend BETWEEN 1 AND c.last_time AND (ue.status = 0 OR ue.timeend < ue.timemodified) THEN ue.timeend
            WHEN ue.status <> 0 THEN ue.timemodified
            ELSE c.enddate
        END) AS end_time
    FROM courses c
    JOIN mdl_enrol e ON e.courseid = c.id
    JOIN mdl_user_enrolments ue ON ue.enrolid = e.id
    GROUP BY ue.userid, c.id
),
course_roles AS (
    SELECT ra.userid, x.instanceid AS courseid, MAX(CASE WHEN r.archetype = 'student' THEN 1 ELSE 0 END) AS is_student
    FROM mdl_role_assignments ra
    JOIN mdl_context x ON x.id = ra.contextid AND x.contextlevel = 50
    JOIN mdl_role r ON r.id = ra.roleid
    GROUP BY ra.userid, x.instanceid
),
students AS (
    SELECT e.userid, e.courseid, e.end_time, c.shortname, c.startdate, c.enddate, c.last_time,
        COALESCE(NULLIF(TRIM(u.idnumber), ''), CONCAT('moodle-', u.id)) AS student_id
    FROM enrolments e
    JOIN courses c ON c.id = e.courseid
    JOIN mdl_user u ON u.id = e.userid AND u.deleted = 0
    LEFT JOIN course_roles r ON r.userid = e.userid AND r.courseid = e.courseid
    -- Enrolment plugins can remove the roles of a user whom they suspend.
    WHERE (r.is_student = 1 OR (r.is_student IS NULL AND e.min_status <> 0)) AND e.end_time > c.startdate
)
SELECT s.student_id, s.shortname AS moodle_course, i.itemname AS grade_item,
    FLOOR((g.timemodified - s.startdate) / 86400.0) AS graded_day,
    ROUND(100 * (g.finalgrade - i.grademin) / (i.grademax - i.grademin), 2) AS grade_percent
FROM students s
JOIN mdl_grade_items i ON i.courseid = s.courseid
JOIN mdl_grade_grades g ON g.itemid = i.id AND g.userid = s.userid
WHERE i.itemtype IN ('mod', 'manual') AND i.gradetype = 1 AND i.grademax > i.grademin
    AND g.finalgrade IS NOT NULL AND g.excluded = 0 AND g.timemodified > 0
