/* Which changes of a column's type keep every value as it is. */
#pragma once

#include "catalog/pg_attribute.h"

/* Whether every value of the first column's type is cast to the second's without loss or error. */
bool type_change_widens(Form_pg_attribute before, Form_pg_attribute after);
