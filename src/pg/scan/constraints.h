/* Keeping the planner from trusting a table's constraints. */
#pragma once

/* Installs the hooks. */
void constraints_init(void);
