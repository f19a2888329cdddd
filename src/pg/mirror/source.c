/* Choosing a mirror's kind of source. */
#include "postgres.h"

#include "utils/syscache.h"

#include "pg/mirror/session.h"
#include "pg/mirror/source.h"

/* It has no options if there is no server. */
static Address
address_of(const Mirror *mirror)
{
	Address address = {0};

	if (!OidIsValid(mirror->server))
		return address;
	transaction_begin();
	if (SearchSysCacheExists1(FOREIGNSERVEROID, ObjectIdGetDatum(mirror->server)))
		address = address_of_server(mirror->server, mirror->connects_as);
	transaction_commit();
	return address;
}

Source *
source_of(const Mirror *mirror)
{
	Address address = address_of(mirror);

	if (address.options != NULL)
		return remote_source_create(mirror->slot, address, mirror->publication);
	return OidIsValid(mirror->server) ? NULL : local_source_create(mirror->slot);
}

bool
source_is_current(const Source *source, const Mirror *mirror)
{
	return texts_equal(source->address, address_of(mirror).options);
}
