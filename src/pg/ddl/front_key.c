/*
 * Letting a column of a front's primary key change its type.
 *
 * PostgreSQL would refuse for the column that the front is partitioned by, and for the others it
 * would try to build the key's index on the foreign table. So both keys go for a moment. No row
 * depends on the partition key, since the one partition is the default.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "catalog/partition.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/ddl/front_key.h"
#include "pg/ddl/utility.h"

struct FrontKey
{
	Oid front;
	AttrNumber partition_attribute;
	Constraint *primary_key;
	char *comment;
};

/* Without an attribute, the key is a constant. */
static void
set_partition_key(Oid front, AttrNumber number)
{
	Oid foreign_table = foreign_table_behind(front);
	Relation table = table_open(front, NoLock);
	char strategy = RelationGetPartitionKey(table)->strategy;
	Form_pg_attribute attribute =
		number == InvalidAttrNumber ? NULL : TupleDescAttr(RelationGetDescr(table), number - 1);
	Oid operator_class =
		GetDefaultOpClass(attribute != NULL ? attribute->atttypid : BOOLOID, BTREE_AM_OID);
	Oid collation = attribute != NULL ? attribute->attcollation : InvalidOid;

	RemovePartitionKeyByRelId(front);
	deleteDependencyRecordsForSpecific(RelationRelationId, front, DEPENDENCY_INTERNAL,
									   RelationRelationId, front);
	StorePartitionKey(table, strategy, 1, &number,
					  attribute != NULL ? NIL : list_make1(makeBoolConst(true, false)),
					  &operator_class, &collation);

	/* The relation cache takes a partition key to be fixed, and would keep the old one. */
	MemoryContextDelete(table->rd_partkeycxt);
	table->rd_partkeycxt = NULL;
	table->rd_partkey = NULL;
	table_close(table, NoLock);
	CommandCounterIncrement();
	update_default_partition_oid(front, foreign_table);
	CommandCounterIncrement();
}

static Constraint *
describe_primary_key(Relation front, Oid constraint)
{
	Constraint *primary_key = makeNode(Constraint);
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(tuple);
	HeapTuple index_tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(form->conindid));
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_tuple);

	primary_key->contype = CONSTR_PRIMARY;
	primary_key->conname = NameStr(form->conname);
	primary_key->deferrable = form->condeferrable;
	primary_key->location = -1;
	for (int i = 0; i < index->indnatts; i++)
	{
		List **names = i < index->indnkeyatts ? &primary_key->keys : &primary_key->including;

		*names = lappend(*names, makeString(get_attname(RelationGetRelid(front),
														index->indkey.values[i], false)));
	}
	return primary_key;
}

static void
run_command(Oid front, AlterTableType type, Constraint *constraint)
{
	AlterTableCmd *command = makeNode(AlterTableCmd);

	command->subtype = type;
	command->name = constraint->conname;
	command->def = type == AT_AddConstraint ? (Node *) constraint : NULL;
	utility_alter_table(front, list_make1(command), type != AT_AddConstraint);
}

FrontKey *
front_key_release(Oid front, const char *column)
{
	Oid constraint;
	Bitmapset *attributes = get_primary_key_attnos(front, true, &constraint);
	AttrNumber number = get_attnum(front, column);

	if (number <= 0 || !bms_is_member(number - FirstLowInvalidHeapAttributeNumber, attributes))
		return NULL;

	FrontKey *key = palloc(sizeof(FrontKey));
	Relation table = table_open(front, NoLock);

	*key = (FrontKey){front, RelationGetPartitionKey(table)->partattrs[0],
					  describe_primary_key(table, constraint),
					  GetComment(constraint, ConstraintRelationId, 0)};
	table_close(table, NoLock);
	run_command(front, AT_DropConstraint, key->primary_key);
	set_partition_key(front, InvalidAttrNumber);
	return key;
}

void
front_key_restore(const FrontKey *key)
{
	set_partition_key(key->front, key->partition_attribute);
	run_command(key->front, AT_AddConstraint, key->primary_key);
	CreateComments(get_relation_constraint_oid(key->front, key->primary_key->conname, false),
				   ConstraintRelationId, 0, key->comment);
}
