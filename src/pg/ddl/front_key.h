/* Letting a column of a front's primary key change its type. */
#pragma once

typedef struct FrontKey FrontKey;

/* Takes away the keys that tie the column down. NULL if it is not part of the primary key. */
FrontKey *front_key_release(Oid front, const char *column);

void front_key_restore(const FrontKey *key);
