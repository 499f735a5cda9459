/* A block of counted sites in a few bytes each, without loss. The bytes serve only the process that made them. */
#pragma once

#include "sites.h"
#include "status.h"

/* Packing needs MS_PACKED_HEADER_BYTES bytes, and MS_PACKED_SITE_BYTES more for each site. */
#define MS_PACKED_HEADER_BYTES 256
#define MS_PACKED_SITE_BYTES 32

/* Pack the sites of all the parts as one block, and return its bytes. A site that no reader could have made is a bad
 * argument. */
int64_t ms_sites_pack(const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity);

/* Fill `sites` from the start of a block, which may hold more than sites->count. */
int ms_sites_unpack(const uint8_t *block, int64_t size, ms_sites *sites);

/* The same two for the multiread columns alone. A site without multireads gets a chance of 0. */
int64_t ms_multireads_pack(const ms_sites *parts, int64_t part_count, uint8_t *out, int64_t capacity);
int ms_multireads_unpack(const uint8_t *block, int64_t size, ms_sites *sites);
