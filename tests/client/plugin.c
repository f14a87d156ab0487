/* Built by test_hosts.py, with the library shared and with it inside. */
#include "tests/client/host.h"

void plugin_write(int count);

void plugin_write(int count)
{
	statd_counter counter = statd_counter_new("writes", NULL, NULL, NULL);
	statd_sampler sampler = statd_sampler_new("samples", NULL, NULL, NULL);

	for (int i = 0; i < count; i++) {
		statd_add(counter, 1);
		statd_sample(sampler, VALUE);
	}
}
