-- connection: moodle
-- The cohort: a row for each student in each course.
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
),
results AS (
    SELECT s.*, g.finalgrade,
        -- Without a grade to pass, half of the course total passes.
        CASE WHEN i.gradepass > 0 THEN i.gradepass ELSE (g.rawgrademin + g.rawgrademax) / 2 END AS pass_grade,
        COUNT(g.finalgrade) OVER (PARTITION BY s.courseid) AS graded_count,
        -- Sites also end enrolments when a course closes, so its last week does not count as leaving.
        CASE WHEN s.end_time < s.enddate - 7 * 86400 THEN s.end_time END AS leaving_time
    FROM students s
    LEFT JOIN mdl_grade_items i ON i.courseid = s.courseid AND i.itemtype = 'course'
    LEFT JOIN mdl_grade_grades g ON g.itemid = i.id AND g.userid = s.userid
)
SELECT r.student_id, CONCAT(u.firstname, ' ', u.lastname) AS student_name, u.email, r.shortname AS moodle_course,
    -- Unix time is read as UTC, in which local midnight can be the previous day.
    r.startdate + 43200 AS moodle_start_date,
    FLOOR((r.leaving_time - r.startdate) / 86400.0) AS moodle_leaving_day,
    CASE
        -- Open until two weeks after the course's end, and in a course that gives no grades.
        WHEN r.last_time < r.enddate + 14 * 86400 OR r.graded_count = 0 THEN NULL
        WHEN r.leaving_time IS NOT NULL THEN 'Withdrew'
        WHEN r.finalgrade >= r.pass_grade THEN 'Passed'
        ELSE 'Failed'
    END AS moodle_result
FROM results r
JOIN mdl_user u ON u.id = r.userid
ORDER BY r.startdate, r.shortname, r.student_id
