# Those who wait for one key get it in turn. On a heap they race once the first has committed.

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
step first_commits { COMMIT; }

session second
setup { BEGIN; }
step second_signs { UPDATE account SET trail = trail || 'b'; }
step second_commits { COMMIT; }

session third
step third_signs { UPDATE account SET trail = trail || 'c'; }
step third_reads { TABLE account ORDER BY id; }

permutation first_signs second_signs third_signs first_commits second_commits third_reads
