/* Refusing changes to a type that would change the meaning of stored values. */
#pragma once

#include "nodes/nodes.h"

/* For any utility statement, before it runs. */
void guard_types_in_use(Node *statement);
