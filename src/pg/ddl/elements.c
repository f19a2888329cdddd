/* What the list in parentheses of a CREATE statement declares. */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/ddl/columns.h"
#include "pg/ddl/elements.h"
#include "pg/ddl/guards.h"

static void
take_primary_key(Elements *elements, Constraint *constraint)
{
	if (elements->primary_key != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("multiple primary keys for table \"%s\" are not allowed", elements->table_name));
	constraint->location = -1;
	elements->primary_key = constraint;
}

static void
read_column(Elements *elements, ColumnDef *column)
{
	ColumnDef *summary = makeNode(ColumnDef);
	bool follows_key = false;
	ListCell *cell;

	summary->colname = column->colname;
	elements->columns = lappend(elements->columns, summary);
	foreach(cell, column->constraints)
	{
		Constraint *constraint = lfirst(cell);
		ConstrType type = constraint->contype;

		guard_constraint(elements->table_name, constraint);
		if (type == CONSTR_GENERATED)
			summary->generated = ATTRIBUTE_GENERATED_STORED;
		if (type == CONSTR_PRIMARY)
		{
			constraint->keys = list_make1(makeString(column->colname));
			take_primary_key(elements, constraint);
		}

		/* The grammar makes NOT DEFERRABLE and INITIALLY IMMEDIATE constraints of their own. */
		follows_key =
			type == CONSTR_PRIMARY ||
			(follows_key && (type == CONSTR_ATTR_NOT_DEFERRABLE || type == CONSTR_ATTR_IMMEDIATE));
		if (follows_key)
			column->constraints = foreach_delete_current(column->constraints, cell);
	}
}

static void
read_like_index(Elements *elements, Relation index)
{
	Form_pg_index form = index->rd_index;
	Constraint *constraint = makeNode(Constraint);

	if (!form->indisunique && !form->indisexclusion)
	{
		ereport(NOTICE, errmsg("not copying index \"%s\" to Hudi table \"%s\"",
							   RelationGetRelationName(index), elements->table_name));
		return;
	}
	constraint->contype = form->indisprimary  ? CONSTR_PRIMARY
						  : form->indisunique ? CONSTR_UNIQUE
											  : CONSTR_EXCLUSION;

	/* A Hudi table's key is deferrable only in name. */
	constraint->deferrable =
		!form->indimmediate && !OidIsValid(foreign_table_behind(form->indrelid));
	guard_constraint(elements->table_name, constraint);
	for (int i = 0; i < form->indnkeyatts; i++)
		constraint->keys =
			lappend(constraint->keys,
					makeString(get_attname(form->indrelid, form->indkey.values[i], false)));
	take_primary_key(elements, constraint);
}

/* PostgreSQL checks the user's right to the source when it copies the columns. */
static void
read_like(Elements *elements, TableLikeClause *like)
{
	Relation source = relation_openrv(like->relation, AccessShareLock);
	List *indexes = like->options & CREATE_TABLE_LIKE_INDEXES ? RelationGetIndexList(source) : NIL;
	ListCell *cell;

	foreach(cell, columns_of_relation(source))
	{
		if (!(like->options & CREATE_TABLE_LIKE_GENERATED))
			lfirst_node(ColumnDef, cell)->generated = '\0';
		elements->columns = lappend(elements->columns, lfirst(cell));
	}
	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		read_like_index(elements, index);
		index_close(index, NoLock);
	}
	like->options &= ~CREATE_TABLE_LIKE_INDEXES;
	relation_close(source, NoLock);
}

Elements
elements_read(CreateStmt *statement)
{
	Elements elements = {.table_name = statement->relation->relname};
	ListCell *cell;

	foreach(cell, statement->tableElts)
	{
		Node *element = lfirst(cell);

		if (IsA(element, ColumnDef))
			read_column(&elements, (ColumnDef *) element);
		else if (IsA(element, TableLikeClause))
			read_like(&elements, (TableLikeClause *) element);
		else
		{
			guard_constraint(elements.table_name, castNode(Constraint, element));
			if (((Constraint *) element)->contype != CONSTR_PRIMARY)
				continue;
			take_primary_key(&elements, (Constraint *) element);
			statement->tableElts = foreach_delete_current(statement->tableElts, cell);
		}
	}
	return elements;
}
