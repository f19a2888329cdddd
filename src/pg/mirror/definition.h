/* What a mirror knows of its source table. It is stored as JSON, with the mirror's position. */
#pragma once

#include "nodes/pg_list.h"

typedef struct SourceColumn
{
	char *name;
	int number;
	bool is_key;
	bool is_sent;
	char *missing; /* as text: the value in rows older than the column. NULL for null */

	/* Of the target's column. */
	Oid type;
	int32 modifier;
	int dimensions;
	Oid collation;

	/* For another server. */
	Oid sent_type;
	int32 sent_modifier;
	char *stamp; /* changes whenever the column is altered */
	char *form;  /* while stored text keeps its meaning, this can only grow at its end */
} SourceColumn;

/* The table itself, or a partition at any depth. */
typedef struct SourcePart
{
	Oid id;
	Oid parent;
	Oid file; /* InvalidOid if it is partitioned */
	bool began_empty;
	char *stamp; /* changes with its bounds */
	char *bound; /* a condition on its rows; NULL for every row */
} SourcePart;

typedef struct Definition
{
	Oid id;
	char *schema;
	char *name;
	bool is_gone;
	char *problem; /* why it cannot be mirrored, or NULL */
	char *remedy;
	char *publishing;    /* changes with the way in which it is published */
	char *routes;        /* and with what else decides which rows are. NULL if it is not known */
	int attribute_count; /* dropped ones too */
	List *columns;
	List *parts;      /* the table first */
	List *exclusions; /* names, as C strings */
	List *dropped;    /* names that changes still to come may carry */
} Definition;

/* To and from the stored form. Palloc'd. */
char *definition_format(const Definition *definition);
Definition *definition_parse(const char *text);

/* Carries over what the source's catalog does not say. */
void definition_inherit(Definition *definition, const Definition *earlier);

/* The definition of a table that is no more. */
Definition *definition_gone(const Definition *last, const char *problem);

char *definition_table_name(const Definition *definition);
bool definition_is_partitioned(const Definition *definition);
bool definition_mirrors(const Definition *definition, const SourceColumn *column);
List *definition_mirrored_columns(const Definition *definition);

/* These give NULL if there is none. */
SourceColumn *definition_column_named(const Definition *definition, const char *name);
SourceColumn *definition_column_numbered(const Definition *definition, int number);
SourcePart *definition_part(const Definition *definition, Oid id);

bool names_include(const List *names, const char *name);
bool texts_equal(const char *left, const char *right); /* either may be NULL */
