/*
 * victim FILE: until it is killed, adds 1 to victim.adds, samples 7 in victim.sevens, and then
 * counts the round in the first 8 bytes of FILE.
 */
#include <fcntl.h>
#include <statclient.h>
#include <stdatomic.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	statd_counter adds = statd_counter_new("victim.adds", NULL, NULL, NULL);
	statd_sampler sevens = statd_sampler_new("victim.sevens", NULL, NULL, NULL);
	_Atomic uint64_t *rounds = mmap(NULL, sizeof(*rounds), PROT_READ | PROT_WRITE, MAP_SHARED,
					argc == 2 ? open(argv[1], O_RDWR) : -1, 0);

	if (rounds == MAP_FAILED)
		return 2;
	for (;;) {
		statd_add(adds, 1);
		statd_sample(sevens, 7);
		atomic_fetch_add(rounds, 1);
	}
}
