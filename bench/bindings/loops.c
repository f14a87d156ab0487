/* The loops of main.cc, in C. */
#include <statclient.h>

void add_c(uint64_t id, uint64_t calls)
{
	for (uint64_t i = 0; i < calls; i++)
		statd_add((statd_counter){ id }, 1);
}

void sample_c(uint64_t id, uint64_t calls)
{
	for (uint64_t i = 0; i < calls; i++)
		statd_sample((statd_sampler){ id }, 1000 + (i & 1023));
}

void phase_c(uint64_t id, uint64_t calls)
{
	for (uint64_t i = 0; i < calls; i++) {
		STATD_SCOPE((statd_phase){ id });
	}
}
