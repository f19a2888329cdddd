/* The plan node that runs INSERT, UPDATE, DELETE and MERGE on a Hudi table, in ModifyTable's place.
 */
#pragma once

#include "nodes/plannodes.h"

/* The volatile functions in a statement, which could tell that it reads ahead of its writes. */
typedef enum Volatility
{
	VOLATILITY_NONE,
	VOLATILITY_BUILT_IN, /* such as random() or nextval(), which only a trigger could notice */
	VOLATILITY_ANY
} Volatility;

void modify_node_register(void);

/* `modify` is a finished plan, and becomes part of the result. */
Plan *modify_node_plan(ModifyTable *modify, Volatility volatility);
