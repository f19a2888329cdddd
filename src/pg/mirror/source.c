/* Choosing a mirror's kind of source. */
#include "postgres.h"

#include "utils/syscache.h"

#include "pg/mirror/session.h"
#include "pg/mirror/source.h"

Source *
source_of(const Mirror *mirror)
{
	if (!OidIsValid(mirror->server))
		return local_source_create(mirror->slot);
	transaction_begin();

	Address address = {0};

	if (SearchSysCacheExists1(FOREIGNSERVEROID, ObjectIdGetDatum(mirror->server)))
		address = address_of_server(mirror->server, mirror->connects_as);
	transaction_commit();
	return address.options != NULL
			   ? remote_source_create(mirror->slot, address, mirror->publication)
			   : NULL;
}
