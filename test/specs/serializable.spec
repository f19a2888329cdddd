# Write skew: each transaction reads both tables and writes one. Only one of them may commit.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE day_shift (doctor text PRIMARY KEY) USING hudi;
    CREATE TABLE night_shift (doctor text PRIMARY KEY) USING hudi;
    INSERT INTO day_shift VALUES ('a');
    INSERT INTO night_shift VALUES ('b');
}

teardown { DROP TABLE day_shift, night_shift; }

session day
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step day_leaves { DELETE FROM day_shift WHERE EXISTS (TABLE night_shift); }
step day_commits { COMMIT; }

session night
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step night_starts { SELECT 1 AS started; }
step night_leaves { DELETE FROM night_shift WHERE EXISTS (TABLE day_shift); }
step night_commits { COMMIT; }
step count_doctors { SELECT count(*) FROM (TABLE day_shift UNION ALL TABLE night_shift) doctors; }

permutation day_leaves night_leaves day_commits night_commits count_doctors
permutation night_starts day_leaves day_commits night_leaves night_commits count_doctors
permutation day_leaves day_commits night_leaves night_commits count_doctors
