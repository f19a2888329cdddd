/* The markers in a table's folder that name the cluster from before pg_upgrade. */
#pragma once

/*
 * Puts this cluster's name in those that give the table's OID and this database's, both of which
 * pg_upgrade keeps. Does nothing in a cluster that was made otherwise. No rollback undoes it.
 */
void inherit_markers(const char *location, Oid user_table);
