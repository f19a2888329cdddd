# Clustering and a rebuild of the index move rows and change none, so an old snapshot can still write
# them. What another writer has changed meanwhile counts as it does on a heap.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE account (id int PRIMARY KEY, balance int) USING hudi;
    INSERT INTO account VALUES (1, 300), (2, 200), (3, 100);
}

teardown { DROP TABLE account; }

session service
step clusters { CALL hudi_cluster('account', 'balance'); }
step reindexes { CALL hudi_reindex('account'); }

session other
step other_withdraws { UPDATE account SET balance = balance - 60 WHERE id = 1; }
step other_closes { DELETE FROM account WHERE id = 1; }

session old
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step old_reads { SELECT * FROM account ORDER BY id; }
step old_looks_up { SELECT * FROM account WHERE id = 3; }
step old_updates_one { UPDATE account SET balance = balance + 1 WHERE id = 1 RETURNING *; }
step old_closes_two { DELETE FROM account WHERE balance = 200 RETURNING *; }
step old_deposits_three
{
    INSERT INTO account VALUES (3, 20)
    ON CONFLICT (id) DO UPDATE SET balance = account.balance + excluded.balance;
}
step old_commits { COMMIT; }

permutation old_reads clusters old_updates_one old_closes_two old_deposits_three old_looks_up old_reads old_commits old_reads
permutation old_reads other_closes reindexes old_closes_two old_deposits_three old_looks_up old_reads old_commits old_reads
permutation old_reads other_withdraws clusters old_closes_two old_updates_one old_commits old_reads
permutation old_reads clusters other_closes old_updates_one old_commits old_reads
