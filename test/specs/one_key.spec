# Those who wait for one key get it when it is free, or give up through lock_timeout.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE account (id int PRIMARY KEY, trail text) USING hudi;
    INSERT INTO account VALUES (1, '');
}

teardown { DROP TABLE account; }

session first
setup { BEGIN; }
step first_signs { UPDATE account SET trail = trail || 'a'; }
step first_moves { UPDATE account SET id = 2; }
step first_commits { COMMIT; }

session second
setup { BEGIN; }
step second_serializes { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; }
step second_repeats { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; INSERT INTO account VALUES (3, ''); }
step second_is_hasty { SET LOCAL lock_timeout = '10ms'; }
step second_signs { UPDATE account SET trail = trail || 'b'; }
step second_opens_one { INSERT INTO account VALUES (1, 'new'); }
step second_opens_two { INSERT INTO account VALUES (2, 'new'); }
step second_commits { COMMIT; }

session third
step third_signs_one { UPDATE account SET trail = trail || 'c' WHERE id = 1; }
step third_reads { TABLE account ORDER BY id; }

permutation first_signs second_is_hasty second_signs(*) second_commits first_commits third_reads
permutation first_signs second_serializes second_signs first_commits second_commits third_reads
permutation first_moves second_opens_one first_commits second_commits third_reads
permutation first_moves second_opens_two first_commits second_commits third_reads
permutation second_repeats third_signs_one first_signs second_signs second_commits first_commits third_reads
