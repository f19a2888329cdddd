# Waits for keys take part in PostgreSQL's deadlock detection. Commits that have written to the same
# tables in another order do not deadlock.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE east (id int PRIMARY KEY) USING hudi;
    CREATE TABLE west (id int PRIMARY KEY) USING hudi;
}

teardown { DROP TABLE east, west; }

session patient
setup { BEGIN; SET deadlock_timeout = '100s'; }
step patient_east { INSERT INTO east VALUES (1); }
step patient_west { INSERT INTO west VALUES (2); }
step patient_elsewhere { INSERT INTO west VALUES (3); }
step patient_commits { COMMIT; }

session hasty
setup { BEGIN; SET deadlock_timeout = '10ms'; }
step hasty_west { INSERT INTO west VALUES (2); }
step hasty_east { INSERT INTO east VALUES (1); }
step hasty_elsewhere { INSERT INTO east VALUES (4); }
step hasty_commits { COMMIT; }
step hasty_ends { ROLLBACK; }
step hasty_reads { TABLE east UNION ALL TABLE west ORDER BY id; }

permutation patient_east hasty_west patient_west(hasty_east) hasty_east(*) hasty_ends patient_commits hasty_reads
permutation patient_east hasty_west patient_elsewhere hasty_elsewhere hasty_commits patient_commits hasty_reads
