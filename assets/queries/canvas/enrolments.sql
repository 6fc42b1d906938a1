-- connection: canvas
-- The cohort: a row for each student in each course.
-- For Canvas Data 2 in PostgreSQL, as `dap syncdb` writes it. Days count from the course's start.
WITH
-- The published courses of the last three years that have dates. Keep this the same in every query.
courses AS (
    SELECT c.id, CONCAT(c.course_code, ' (', c.id, ')') AS course_name, d.start_at, d.end_at
    FROM canvas.courses c
    LEFT JOIN canvas.enrollment_terms t ON t.id = c.enrollment_term_id
    CROSS JOIN LATERAL (
        SELECT COALESCE(c.start_at, t.start_at) AS start_at, COALESCE(c.conclude_at, t.end_at) AS end_at
    ) d
    WHERE c.workflow_state IN ('available', 'completed') AND d.end_at > d.start_at
        AND d.start_at BETWEEN timezone('UTC', now()) - INTERVAL '3 years' AND timezone('UTC', now())
),
-- A student has an enrolment for each section, and has left when none is active.
enrolments AS (
    SELECT user_id, course_id,
        CASE WHEN NOT bool_or(workflow_state = 'active') THEN MAX(COALESCE(completed_at, updated_at)) END AS left_at
    FROM canvas.enrollments
    WHERE type = 'StudentEnrollment' AND workflow_state IN ('active', 'completed', 'inactive', 'deleted')
    GROUP BY user_id, course_id
),
sis_ids AS (
    SELECT DISTINCT ON (user_id) user_id, sis_user_id
    FROM canvas.pseudonyms
    WHERE sis_user_id <> ''
    ORDER BY user_id, workflow_state = 'deleted', id
),
students AS (
    SELECT e.user_id, e.course_id, e.left_at, c.course_name, c.start_at, c.end_at,
        COALESCE(p.sis_user_id, CONCAT('canvas-', e.user_id)) AS student_id
    FROM enrolments e
    JOIN courses c ON c.id = e.course_id
    LEFT JOIN sis_ids p ON p.user_id = e.user_id
    WHERE e.left_at IS NULL OR e.left_at > c.start_at
),
course_scores AS (
    SELECT DISTINCT ON (e.user_id, e.course_id) e.user_id, e.course_id,
        COALESCE(o.override_score, o.final_score) AS final_score, o.current_score
    FROM canvas.enrollments e
    JOIN canvas.scores o ON o.enrollment_id = e.id AND o.course_score
    WHERE e.type = 'StudentEnrollment'
    ORDER BY e.user_id, e.course_id, o.workflow_state = 'deleted', o.updated_at DESC, o.id
),
emails AS (
    SELECT DISTINCT ON (user_id) user_id, path
    FROM canvas.communication_channels
    WHERE path_type = 'email' AND workflow_state = 'active'
    ORDER BY user_id, position, id
),
results AS (
    SELECT s.*, o.final_score,
        -- final_score counts ungraded work as zero, so only current_score shows whether a course gives grades.
        COUNT(o.current_score) OVER (PARTITION BY s.course_id) AS graded_count,
        -- Enrolments are also concluded when a course closes, so its last week does not count as leaving.
        CASE WHEN s.left_at < s.end_at - INTERVAL '7 days' THEN FLOOR(EXTRACT(EPOCH FROM s.left_at - s.start_at) / 86400) END
            AS leaving_day
    FROM students s
    LEFT JOIN course_scores o ON o.user_id = s.user_id AND o.course_id = s.course_id
)
SELECT r.student_id, u.name AS student_name, m.path AS email, r.course_name AS canvas_course,
    CAST(r.start_at AS date) AS canvas_start_date, r.leaving_day AS canvas_leaving_day,
    CASE
        -- Open until two weeks after the course's end, and in a course that gives no grades.
        WHEN timezone('UTC', now()) < r.end_at + INTERVAL '14 days' OR r.graded_count = 0 THEN NULL
        WHEN r.leaving_day IS NOT NULL THEN 'Withdrew'
        WHEN r.final_score >= 60 THEN 'Passed'
        ELSE 'Failed'
    END AS canvas_result
FROM results r
LEFT JOIN canvas.users u ON u.id = r.user_id
LEFT JOIN emails m ON m.user_id = r.user_id
ORDER BY r.start_at, r.course_name, r.student_id
