/* Where another server is, and as whom to connect to it. */
#pragma once

typedef struct Address
{
	const char *options; /* a connection string of libpq */
	bool needs_password;
} Address;

/* From a server of postgres_fdw and the role's mapping, under that wrapper's rules. Palloc'd. */
Address address_of_server(Oid server, Oid role);

_Noreturn void report_missing_password(void);
