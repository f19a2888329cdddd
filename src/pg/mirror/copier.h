/* The copier: the worker that fills one target from a snapshot, while the others stream on. */
#pragma once

#include "pg/mirror/store.h"

/* The mirror whose copy is due, or NULL. */
Mirror *next_to_copy(const List *mirrors);
