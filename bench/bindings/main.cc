// Times the same loops through the C macros, statclient.hpp and the Rust crate, in shuffled slices.
// Prints a line for each slice: its job, its language, the ns of one call, and how many there were.
#include <statclient.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>

using loop = void(uint64_t id, uint64_t calls);

extern "C" {
loop add_c, sample_c, phase_c, add_rust, sample_rust, phase_rust;
}

namespace
{

void add_cpp(uint64_t id, uint64_t calls)
{
	const statd::counter counter(statd_counter{ id });

	for (uint64_t i = 0; i < calls; i++)
		counter.add();
}

void sample_cpp(uint64_t id, uint64_t calls)
{
	const statd::sampler sampler(statd_sampler{ id });

	for (uint64_t i = 0; i < calls; i++)
		sampler.sample(1000 + (i & 1023));
}

void phase_cpp(uint64_t id, uint64_t calls)
{
	const statd::phase phase(statd_phase{ id });

	for (uint64_t i = 0; i < calls; i++)
		const statd::timer timer(phase);
}

double cpu_ns()
{
	timespec now{};

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

struct slice {
	const char *name;
	loop *run;
	uint64_t id, calls;
};

} // namespace

int main(int argc, char **argv)
{
	const uint64_t add = statd::counter("add").handle().id;
	const uint64_t sample = statd::sampler("sample").handle().id;
	const uint64_t phase = statd::phase("phase").handle().id;
	std::vector<slice> slices = {
		{ "add C", add_c, add, 4000000 },
		{ "add C++", add_cpp, add, 4000000 },
		{ "add Rust", add_rust, add, 4000000 },
		{ "sample C", sample_c, sample, 2000000 },
		{ "sample C++", sample_cpp, sample, 2000000 },
		{ "sample Rust", sample_rust, sample, 2000000 },
		{ "phase C", phase_c, phase, 200000 },
		{ "phase C++", phase_cpp, phase, 200000 },
		{ "phase Rust", phase_rust, phase, 200000 },
	};
	std::mt19937 random(1);

	for (long rounds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; rounds > 0; rounds--) {
		std::shuffle(slices.begin(), slices.end(), random);
		for (const slice &one : slices) {
			const double start = cpu_ns();

			one.run(one.id, one.calls);
			std::printf("%s %f %llu\n", one.name,
				    (cpu_ns() - start) / static_cast<double>(one.calls),
				    static_cast<unsigned long long>(one.calls));
		}
	}
}
