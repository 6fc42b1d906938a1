-- connection: canvas
-- Records: each score, on the day that it was graded, which can be long after its submission.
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
)
SELECT s.student_id, s.course_name AS canvas_course, a.title AS grade_item,
    FLOOR(EXTRACT(EPOCH FROM b.graded_at - s.start_at) / 86400) AS graded_day,
    ROUND(CAST(100 * b.score / a.points_possible AS numeric), 2) AS grade_percent
FROM students s
JOIN canvas.submissions b ON b.user_id = s.user_id AND b.course_id = s.course_id
JOIN canvas.assignments a ON a.id = b.assignment_id AND a.workflow_state = 'published'
WHERE b.excused IS NOT TRUE
    -- A leaver's submissions can be marked deleted. Without them, having no records would give the outcome away.
    AND (b.workflow_state <> 'deleted' OR (s.left_at IS NOT NULL AND a.only_visible_to_overrides IS NOT TRUE))
    AND b.score IS NOT NULL AND b.graded_at IS NOT NULL
    AND a.points_possible > 0 AND a.omit_from_final_grade IS NOT TRUE
