# Writers of one key queue, and readers never wait. A writer that has waited rechecks the rows that
# changed, or fails under REPEATABLE READ.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE account (id int PRIMARY KEY, balance int) USING hudi;
    INSERT INTO account VALUES (1, 100), (2, 100), (3, 100);
}

teardown { DROP TABLE account; }

session first
setup { BEGIN; }
step first_withdraws { UPDATE account SET balance = balance - 60 WHERE id = 1; }
step first_closes { DELETE FROM account WHERE id = 1; }
step first_opens { INSERT INTO account VALUES (4, 10); }
step first_saves { SAVEPOINT before; }
step first_goes_back { ROLLBACK TO before; }
step first_commits { COMMIT; }
step first_aborts { ROLLBACK; }

session second
step second_begins { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step second_withdraws { UPDATE account SET balance = balance - 60 WHERE balance >= 60 RETURNING *; }
step second_opens { INSERT INTO account VALUES (4, 20); }
step second_deposits
{
    INSERT INTO account VALUES (4, 20)
    ON CONFLICT (id) DO UPDATE SET balance = account.balance + excluded.balance;
}
step second_merges
{
    MERGE INTO account USING (VALUES (1)) v (k) ON id = k
    WHEN MATCHED THEN UPDATE SET balance = balance + 1 WHEN NOT MATCHED THEN INSERT VALUES (k, 1);
}
step second_reads { SELECT * FROM account ORDER BY id; }
step second_looks_up { SELECT * FROM account WHERE id = 1; }
step second_commits { COMMIT; }

permutation first_withdraws second_reads second_withdraws first_commits second_reads
permutation first_withdraws second_withdraws first_aborts second_reads
permutation first_opens second_opens first_commits second_reads
permutation first_opens second_deposits first_commits second_reads
permutation first_withdraws second_merges first_commits second_reads
permutation first_closes second_merges first_commits second_reads
permutation first_saves first_opens second_opens first_goes_back first_commits second_reads
permutation second_begins second_looks_up first_closes first_commits second_looks_up second_opens second_reads second_commits second_reads
permutation second_begins first_withdraws second_withdraws first_commits second_commits second_reads
