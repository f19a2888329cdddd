-- EXPLAIN ANALYZE, in the same words on every version: whole rows, and a parameter on the right.
CREATE FUNCTION pg_temp.measured(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
    whole_rows float8;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (ANALYZE, BUFFERS OFF, COSTS OFF, TIMING OFF, SUMMARY OFF) ' || statement
    LOOP
        whole_rows := round(substring(line FROM 'actual rows=([0-9.]+)')::float8);
        line := regexp_replace(line, 'actual rows=[0-9.]+', concat('actual rows=', whole_rows));
        RETURN NEXT regexp_replace(line, '\((\$\d+) = (\(\w+\)::text|\w+)\)', '(\2 = \1)');
    END LOOP;
END
$$;
