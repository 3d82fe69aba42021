// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "symtab.h"

static int compare(const void *left, const void *right)
{
	const struct tsync_extent *a = left, *b = right;

	return tsync_compare(a->start, b->start) ?: tsync_compare(a->rank, b->rank);
}

void tsync_symtab_sort(struct tsync_symtab *symtab)
{
	size_t kept = 0;

	if (symtab->n)
		qsort(symtab->at, symtab->n, sizeof(*symtab->at), compare);
	tsync_for_each(extent, symtab) {
		if (!kept || extent->start != symtab->at[kept - 1].start)
			symtab->at[kept++] = *extent;
	}
	symtab->n = kept;
}

const struct tsync_extent *tsync_symtab_find(const struct tsync_symtab *symtab, u64 address)
{
	size_t n = tsync_partition(symtab, extent, extent->start <= address);
	const struct tsync_extent *extent = n ? &symtab->at[n - 1] : NULL;

	return extent && address - extent->start < extent->size ? extent : NULL;
}
