# Writers of different keys do not wait for each other, and each sees what its isolation level says.

setup
{
    SET client_min_messages = warning;
    CREATE EXTENSION IF NOT EXISTS hudi_fdw;
    CREATE TABLE account (id int PRIMARY KEY, balance int) USING hudi;
    CREATE TABLE note (id int, body text) USING hudi;
    INSERT INTO account VALUES (1, 100), (2, 100), (3, 100), (4, 100);
    INSERT INTO note VALUES (1, 'one'), (2, 'two'), (2, 'two');
}

teardown { DROP TABLE account, note; }

session first
step first_begins { BEGIN; }
step first_repeats { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step first_writes
{
    UPDATE account SET balance = balance + 1 WHERE id = 1;
    DELETE FROM account WHERE id = 3;
    INSERT INTO account VALUES (5, 5);
}
step first_saves { SAVEPOINT before; UPDATE account SET balance = 0 WHERE id IN (1, 5); }
step first_goes_back { ROLLBACK TO before; }
step first_opens_cursor { DECLARE c CURSOR FOR TABLE account ORDER BY id; }
step first_fetches { FETCH ALL c; }
step first_takes_two { UPDATE account SET balance = balance * 2 WHERE id = 2 RETURNING *; }
step first_skips_two { INSERT INTO account VALUES (2, 0) ON CONFLICT DO NOTHING; }
step first_notes { UPDATE note SET body = 'first' WHERE id = 1; INSERT INTO note VALUES (3, 'first'); }
step first_reads { TABLE account ORDER BY id; }
step first_commits { COMMIT; }

session second
step second_begins { BEGIN; }
step second_writes
{
    MERGE INTO account USING (VALUES (2), (4), (6)) v (k) ON id = k
    WHEN MATCHED AND id = 4 THEN DELETE
    WHEN MATCHED THEN UPDATE SET balance = balance + 2
    WHEN NOT MATCHED THEN INSERT VALUES (k, k);
}
step second_notes { UPDATE note SET body = 'second' WHERE id = 2; INSERT INTO note VALUES (3, 'second'); }
step second_notes_one { UPDATE note SET body = body || '!' WHERE id = 1; }
step second_commits { COMMIT; }
step second_reads { TABLE account ORDER BY id; }
step second_reads_notes { TABLE note ORDER BY id, body; }

permutation first_begins second_begins first_writes second_writes second_commits first_commits second_reads
permutation first_begins second_begins first_writes second_writes first_commits second_reads second_commits
permutation first_begins first_writes second_writes first_reads first_takes_two first_commits second_reads
permutation first_begins first_writes first_saves second_writes first_reads first_goes_back first_reads first_commits second_reads
permutation first_begins first_writes first_opens_cursor second_writes first_takes_two first_fetches first_commits
permutation first_repeats first_writes second_writes first_reads first_commits second_reads
permutation first_repeats first_writes second_writes first_takes_two first_commits second_reads
permutation first_begins first_skips_two second_writes first_commits second_reads
permutation first_begins first_notes second_notes first_commits second_reads_notes
permutation first_begins first_notes second_notes_one first_commits second_reads_notes
