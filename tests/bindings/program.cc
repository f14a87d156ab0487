// Uses all of statclient.hpp, to the figures in expected.py. In C++20 a coroutine carries the
// timer.
#include <statclient.hpp>

#include <cstdio>
#include <thread>
#if __cplusplus >= 202002L
#include <coroutine>
#endif

using namespace std::chrono_literals;

namespace
{

enum class colour : uint8_t {
	red = 7
};

extern const statd::counter adds;

// Writes before the counter's constructor has run, which does nothing, and again during exit.
const struct around {
	around() noexcept
	{
		adds.add(1000);
	}
	~around()
	{
		adds.add(5);
	}
} around;

const statd::counter adds("adds", "bytes", "Some help", { { "port", std::to_string(443) } });

static_assert(sizeof(statd::counter) == sizeof(statd_counter));
static_assert(std::is_trivially_destructible_v<statd::event<int>>);
static_assert(!std::is_copy_constructible_v<statd::timer>);

#if __cplusplus >= 202002L
struct task {
	struct promise_type {
		task get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_never initial_suspend()
		{
			return {};
		}
		std::suspend_never final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<> resume;
};

task serve(statd::phase request)
{
	const statd::timer timer(request, 42);

	co_await std::suspend_always{};
}

void serve_on_two_threads(statd::phase request)
{
	std::thread(serve(request).resume).join();
}
#else
void serve_on_two_threads(statd::phase request)
{
	std::thread([](statd::timer) {}, statd::timer(request, 42)).join();
}
#endif

void write_metrics()
{
	const statd::sampler samples("samples", "ns");
	const statd::counter queries("queries");
	const statd::level depth("depth");

	for (uint64_t i = 0; i < 100000; i++) {
		adds.add(i * i * 100);
		samples.sample(i * i % 5000000011);
	}
	adds.add(UINT64_MAX);
	samples.sample(3us);
	samples.sample(std::chrono::duration<double>(10), 9U);
	for (std::string_view tenant : { "acme, inc", "zenith", "acme, too" })
		queries.with("tenant", tenant.substr(0, 4)).add();
	depth.add(10);
	depth.add(-3);
	statd::gauge("exact").set(INT64_MAX - 1);
	statd::gauge("real").set(0.5F);
}

void refuse_labels()
{
	const char *const none = nullptr;
	const std::string with_nul("a\0b", 3);

	if (adds.with("user", none) || adds.with("user", with_nul) ||
	    statd::counter("refused", {}, {}, { { "user", none } }) ||
	    statd::counter("refused", {}, {}, { { "a", "b" }, { "user", with_nul } }))
		std::puts("a label with no value, or with a NUL, was taken");
}

void time_phases()
{
	const statd::phase request("request"), other("other");
	const auto now = std::chrono::steady_clock::now();
	statd::timer timer(other);

	serve_on_two_threads(request);
	timer = statd::timer(other);
	timer.end();
	statd::timer(other).cancel();
	statd::phase("recorded", STATD_PAUSE).record(now - 2ms, now);
	statd::set_thread("worker", 3);
	for (int i = 0; i < 2; i++)
		const statd::in_state working(statd::state("work"));
}

} // namespace

int main()
{
	const statd::event<std::string, std::string_view, colour, const void *, int, double> event(
		"event", "whole", "part", "colour", "address", "signed", "real");

	if (statd::counter("a name") || !*statd::error())
		std::puts("a name with a space was taken");
	refuse_labels();
	write_metrics();
	time_phases();
	event.emit(std::string(40, 'x'), std::string_view("parted").substr(0, 4), colour::red,
		   reinterpret_cast<const void *>(4096), -1, 0.25);
	statd::event<>("bare").emit();
}
