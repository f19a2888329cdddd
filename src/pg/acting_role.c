/* Running a role's own code with that role's rights. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "pg/acting_role.h"

OuterRole
acting_role_begin(Oid role, int security)
{
	OuterRole outer;

	GetUserIdAndSecContext(&outer.user, &outer.security);
	SetUserIdAndSecContext(role, outer.security | security | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	outer.settings_level = NewGUCNestLevel();
	return outer;
}

void
acting_role_end(OuterRole outer)
{
	AtEOXact_GUC(false, outer.settings_level);
	SetUserIdAndSecContext(outer.user, outer.security);
}
