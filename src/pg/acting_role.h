/* Running a role's own code, such as its triggers and partition keys, with that role's rights. */
#pragma once

typedef struct OuterRole
{
	Oid user;
	int security;
	int settings_level;
} OuterRole;

/*
 * As in VACUUM, the code cannot change its role or leave anything for the session to run later. An
 * abort ends it too. `security` has further SECURITY_ flags.
 */
OuterRole acting_role_begin(Oid role, int security);

/* Also undoes the settings that the code has changed, such as search_path. */
void acting_role_end(OuterRole outer);
