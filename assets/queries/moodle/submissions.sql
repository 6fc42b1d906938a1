-- connection: moodle
-- Records: each online assignment of each student. submitted_day is NULL until it is submitted.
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
assignments AS (
    SELECT a.id, a.name, a.course, a.duedate
    FROM mdl_assign a
    JOIN mdl_modules m ON m.name = 'assign'
    JOIN mdl_course_modules cm ON cm.module = m.id AND cm.instance = a.id
    WHERE a.nosubmissions = 0 AND cm.visible = 1 AND cm.deletioninprogress = 0
        -- These restrictions set an assignment for only part of the class.
        AND COALESCE(cm.availability, '') NOT LIKE '%"type":"group%'
        AND COALESCE(cm.availability, '') NOT LIKE '%"type":"profile"%'
        AND COALESCE(cm.availability, '') NOT LIKE '%"type":"grade"%'
),
-- A draft or a reopened attempt is not a submission. A team's has userid 0.
submissions AS (
    SELECT b.assignment, COALESCE(gm.userid, b.userid) AS userid, MIN(b.timemodified) AS submitted_time
    FROM mdl_assign_submission b
    LEFT JOIN mdl_groups_members gm ON b.userid = 0 AND gm.groupid = b.groupid
    WHERE b.status = 'submitted'
    GROUP BY b.assignment, COALESCE(gm.userid, b.userid)
)
SELECT s.student_id, s.shortname AS moodle_course, a.name AS assignment,
    -- An extension comes first, then the student's override, then their groups'. 0 means no due date.
    FLOOR((NULLIF(COALESCE(
        (SELECT MAX(NULLIF(f.extensionduedate, 0)) FROM mdl_assign_user_flags f
            WHERE f.assignment = a.id AND f.userid = s.userid),
        (SELECT MAX(o.duedate) FROM mdl_assign_overrides o WHERE o.assignid = a.id AND o.userid = s.userid),
        (SELECT o.duedate FROM mdl_assign_overrides o JOIN mdl_groups_members gm ON gm.groupid = o.groupid
            WHERE o.assignid = a.id AND gm.userid = s.userid ORDER BY o.sortorder LIMIT 1),
        a.duedate
    ), 0) - s.startdate) / 86400.0) AS due_day,
    FLOOR((b.submitted_time - s.startdate) / 86400.0) AS submitted_day
FROM students s
JOIN assignments a ON a.course = s.courseid
LEFT JOIN submissions b ON b.assignment = a.id AND b.userid = s.userid
-- A student who is excluded from the grade is excused.
WHERE NOT EXISTS (
    SELECT 1 FROM mdl_grade_items i JOIN mdl_grade_grades g ON g.itemid = i.id
    WHERE i.courseid = s.courseid AND i.itemmodule = 'assign' AND i.iteminstance = a.id
        AND g.userid = s.userid AND g.excluded > 0
)
