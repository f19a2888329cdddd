/* The keeper of a folder: the one relation, anywhere, for which workers may look after it. */
#pragma once

#include "pg/catalog/hudi_table.h"

typedef struct Keeper
{
	Oid database; /* InvalidOid unless there is one, and it is in this cluster */
	Oid table;    /* the relation that users name */
	bool is_creator;
	bool is_elsewhere; /* in another database or cluster */
} Keeper;

/* There is none where the marker cannot be read. */
Keeper keeper_of(const char *location);

bool keeper_is(Keeper keeper, Oid table);

/* Durable, and no rollback undoes it. */
void keeper_appoint(const char *location, Oid table, bool is_creator);

bool services_option_is_on(Oid table);

/* Why workers leave the table alone, or NULL if they do not. Pauses aside. */
const char *services_off_reason(Oid table, const char *location);
