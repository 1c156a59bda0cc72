-- What is sent in place of a task's stored body, frozen with its plan.
CREATE TABLE plan_bodies (
    plan BIGINT NOT NULL REFERENCES plans ON DELETE CASCADE,
    seq  BIGINT NOT NULL,
    body BYTEA  NOT NULL,
    PRIMARY KEY (plan, seq)
);
-- A plan with that column has one task.
INSERT INTO plan_bodies SELECT number, 0, edited_body FROM plans WHERE edited_body IS NOT NULL;
