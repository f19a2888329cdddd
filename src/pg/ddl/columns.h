/* A declared table's columns: inferring them, checking them, and making the stored table. */
#pragma once

#include "nodes/bitmapset.h"

#include "pg/ddl/declaration.h"

/* ColumnDefs for the stored columns whose types are supported. */
List *columns_infer(const Declaration *declaration);

/* Creates the stored table from the relation's columns, if they suit it. */
void columns_store(Declaration *declaration, Oid relid);

/* Fails unless the relation's columns match the stored ones, and suit their parts in the table. */
void columns_check(const Declaration *declaration, Oid relid);

/* The attributes that the stored table keeps from being null. */
Bitmapset *columns_required(const Declaration *declaration, Oid relid);

/* ColumnDefs with the names of a relation's columns, and whether they are generated. */
List *columns_of_relation(Relation relation);

/* The ColumnDef with this name, else one that matches ignoring case, else NULL. */
const ColumnDef *columns_find(List *columns, const char *name);
