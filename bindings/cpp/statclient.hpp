// statclient.hpp: libstatclient for C++17. See docs/languages.md and libstatclient(3).
// SPDX-License-Identifier: MIT
//
// Each metric is its C handle and nothing more: it can be copied, has no destructor, and does
// nothing while it is zero. So it is safe as a static, also before its constructor and during exit.
#ifndef STATCLIENT_HPP
#define STATCLIENT_HPP

#include <statclient.h>

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#define STATD_HOT_ [[gnu::always_inline]]

namespace statd
{

namespace detail
{

// What a label's value or a text field takes: any kind of string, with no copy, and a null pointer.
struct text_arg {
	text_arg(const char *chars) noexcept : text{ chars, chars ? __builtin_strlen(chars) : 0 } {}
	text_arg(std::string_view view) noexcept :
	    text{ view.empty() ? "" : view.data(), view.size() }
	{
	}

	template <class String,
		  std::enable_if_t<std::is_class_v<String> &&
					   std::is_convertible_v<const String &, std::string_view>,
				   int> = 0>
	text_arg(const String &string) noexcept : text_arg(std::string_view(string))
	{
	}

	statd_text text;
};

struct label {
	std::string_view key;
	text_arg value;
};

// A null pointer is no value, which the library refuses and counts.
template <class Handle>
STATD_HOT_ inline Handle with(Handle handle, const char *key, statd_text value) noexcept
{
	return value.data ? statd_with_n(handle, key, value.data, value.size)
			  : statd_with(handle, key, nullptr);
}

} // namespace detail

using labels = std::initializer_list<detail::label>;

// A name, a unit or a help text: a C string, NULL, or a std::string.
class text
{
public:
	constexpr text(const char *chars = nullptr) noexcept : chars_(chars) {}
	text(const std::string &string) noexcept : chars_(string.c_str()) {}
	constexpr const char *c_str() const noexcept { return chars_; }

private:
	const char *chars_;
};

namespace detail
{

template <class Handle, class Make> Handle make(labels given, Make make_one)
{
	std::vector<std::string> texts;
	std::vector<const char *> list;
	const auto is_c_string = [](statd_text value) {
		return value.data && !std::char_traits<char>::find(value.data, value.size, '\0');
	};

	for (const auto &[key, value] : given)
		if (is_c_string(value.text)) {
			texts.emplace_back(key);
			texts.emplace_back(value.text.data, value.text.size);
		}
	list.reserve(texts.size() + 1);
	for (const std::string &one : texts)
		list.push_back(one.c_str());
	list.push_back(nullptr);
	Handle handle = make_one(list.data());
	// The library says why it refuses the others.
	for (const auto &[key, value] : given)
		if (!is_c_string(value.text))
			handle = with(handle, std::string(key).c_str(), value.text);
	return handle;
}

template <class Metric, class Handle> class metric
{
public:
	constexpr metric() noexcept = default;
	constexpr explicit metric(Handle handle) noexcept : handle_(handle) {}

	constexpr Handle handle() const noexcept { return handle_; }
	// False if it could not be made; statd::error() says why.
	constexpr explicit operator bool() const noexcept { return handle_.id != 0; }
	bool prepare() const noexcept { return statd_prepare(handle_) == 0; }
	bool release() const noexcept { return statd_release(handle_) == 0; }

protected:
	Handle handle_{};
};

template <class Metric, class Handle> class labelled : public metric<Metric, Handle>
{
public:
	using metric<Metric, Handle>::metric;

	// The same metric with one more label. Quick once the value has been seen.
	STATD_HOT_ Metric with(const char *key, text_arg value) const noexcept
	{
		return Metric(detail::with(this->handle_, key, value.text));
	}
};

inline auto new_function(statd_counter) noexcept { return statd_counter_new; }
inline auto new_function(statd_level) noexcept { return statd_level_new; }
inline auto new_function(statd_gauge) noexcept { return statd_gauge_new; }
inline auto new_function(statd_sampler) noexcept { return statd_sampler_new; }

// The kinds that are made from a name, a unit, a help text and labels.
template <class Metric, class Handle> class measured : public labelled<Metric, Handle>
{
public:
	using labelled<Metric, Handle>::labelled;
	constexpr measured() noexcept = default;

	explicit measured(text name, text unit = {}, text help = {}, labels given = {})
	{
		this->handle_ = make<Handle>(given, [&](const char *const *list) {
			return new_function(Handle{})(name.c_str(), unit.c_str(), help.c_str(),
						      list);
		});
	}
};

// A negative duration becomes a value that the library refuses and counts.
template <class Rep, class Period>
constexpr uint64_t ns_of(std::chrono::duration<Rep, Period> duration) noexcept
{
	return static_cast<uint64_t>(
		std::chrono::round<std::chrono::nanoseconds>(duration).count());
}

} // namespace detail

inline bool init(text app) noexcept { return statd_init(app.c_str()) == 0; }
inline const char *error() noexcept { return statd_error(); }

inline void set_thread(text type, int id = 0, text group = {}) noexcept
{
	statd_thread_set(type.c_str(), id, group.c_str());
}

inline bool ratio(text name, text numerator, text denominator, text help = {}) noexcept
{
	return statd_ratio_new(name.c_str(), numerator.c_str(), denominator.c_str(),
			       help.c_str()) == 0;
}

class counter : public detail::measured<counter, statd_counter>
{
public:
	using measured::measured;

	STATD_HOT_ void add(uint64_t n = 1) const noexcept { statd_add(handle_, n); }

	template <class Rep, class Period>
	STATD_HOT_ void add(std::chrono::duration<Rep, Period> time) const noexcept
	{
		add(detail::ns_of(time));
	}

	bool read(statd_reading &out) const noexcept
	{
		return statd_read(handle_, &out, sizeof(out)) == 0;
	}
};

class level : public detail::measured<level, statd_level>
{
public:
	using measured::measured;

	STATD_HOT_ void add(int64_t n) const noexcept { statd_level_add(handle_, n); }
	bool per_thread() const noexcept { return statd_level_per_thread(handle_) == 0; }
};

class gauge : public detail::measured<gauge, statd_gauge>
{
public:
	using measured::measured;

	// Integers stay exact, up to 2^63 - 1.
	template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
	STATD_HOT_ void set(Number value) const noexcept
	{
		if (std::is_integral_v<Number> &&
		    (std::is_signed_v<Number> || static_cast<int64_t>(value) >= 0))
			statd_set_int(handle_, static_cast<int64_t>(value));
		else
			statd_set(handle_, static_cast<double>(value));
	}

	template <class Rep, class Period>
	STATD_HOT_ void set(std::chrono::duration<Rep, Period> time) const noexcept
	{
		set(static_cast<int64_t>(detail::ns_of(time)));
	}

	bool merge(statd_merge mode) const noexcept
	{
		return statd_gauge_merge(handle_, mode) == 0;
	}
};

class sampler : public detail::measured<sampler, statd_sampler>
{
public:
	using measured::measured;

	STATD_HOT_ void sample(uint64_t value) const noexcept { statd_sample(handle_, value); }

	STATD_HOT_ void sample(uint64_t value, uint64_t tag) const noexcept
	{
		statd_sample_tagged(handle_, value, tag);
	}

	template <class Rep, class Period, class... Tag>
	STATD_HOT_ void sample(std::chrono::duration<Rep, Period> time, Tag... tag) const noexcept
	{
		sample(detail::ns_of(time), tag...);
	}
};

class phase : public detail::labelled<phase, statd_phase>
{
public:
	using labelled::labelled;
	constexpr phase() noexcept = default;

	explicit phase(text name, statd_phase_kind kind = STATD_CONCURRENT, text help = {},
		       labels given = {})
	{
		handle_ = detail::make<statd_phase>(given, [&](const char *const *list) {
			return statd_phase_new(name.c_str(), kind, help.c_str(), list);
		});
	}

	// For a phase that was timed elsewhere. The steady clock is CLOCK_MONOTONIC.
	void record(std::chrono::steady_clock::time_point start,
		    std::chrono::steady_clock::time_point end) const noexcept
	{
		statd_phase_record(handle_, detail::ns_of(start.time_since_epoch()),
				   detail::ns_of(end.time_since_epoch()));
	}
};

// Times a phase until it is ended or destroyed. It can be moved: into a queue, with a coroutine, or
// to another thread.
class [[nodiscard]] timer
{
public:
	constexpr timer() noexcept = default;
	STATD_HOT_ explicit timer(phase timed) noexcept : timer_(statd_begin(timed.handle())) {}

	STATD_HOT_ timer(phase timed, uint64_t tag) noexcept : timer(timed) { set_tag(tag); }

	timer(timer &&other) noexcept :
	    timer_(std::exchange(other.timer_, {})), tag_(other.tag_), has_tag_(other.has_tag_)
	{
	}

	// Ends the phase that this one was timing.
	timer &operator=(timer &&other) noexcept
	{
		if (this != &other) {
			end();
			timer_ = std::exchange(other.timer_, {});
			tag_ = other.tag_;
			has_tag_ = other.has_tag_;
		}
		return *this;
	}

	STATD_HOT_ ~timer() { end(); }

	// The program's own id for this piece of work, which `statctl worst` shows.
	STATD_HOT_ void set_tag(uint64_t tag) noexcept
	{
		tag_ = tag;
		has_tag_ = true;
	}

	// The time taken; zero if the phase is off, or has been ended.
	STATD_HOT_ std::chrono::nanoseconds end() noexcept
	{
		const statd_timer begun = std::exchange(timer_, {});
		const uint64_t ns = has_tag_ ? statd_end_tagged(begun, tag_) : statd_end(begun);

		return std::chrono::nanoseconds(static_cast<int64_t>(ns));
	}

	void cancel() noexcept { statd_cancel(std::exchange(timer_, {})); }

private:
	statd_timer timer_{};
	uint64_t tag_ = 0;
	bool has_tag_ = false;
};

class state : public detail::metric<state, statd_state>
{
public:
	using metric::metric;
	constexpr state() noexcept = default; // The state "other".
	explicit state(text name) noexcept : metric(statd_state_new(name.c_str())) {}

	// Returns the state that this thread has left.
	STATD_HOT_ state enter() const noexcept { return state(statd_enter(handle_)); }
};

// Keeps this thread in a state until the end of the block. It belongs to the thread, so it must not
// be held across co_await.
class [[nodiscard]] in_state
{
public:
	STATD_HOT_ explicit in_state(state entered) noexcept : left_(entered.enter()) {}
	in_state(const in_state &) = delete;
	in_state &operator=(const in_state &) = delete;
	STATD_HOT_ ~in_state() { left_.enter(); }

private:
	state left_;
};

namespace detail
{

template <class Field> constexpr bool is_text = std::is_convertible_v<Field, std::string_view>;

template <class Field> constexpr const char *type_name()
{
	if constexpr (is_text<Field>) {
		return "str";
	} else if constexpr (std::is_enum_v<Field>) {
		return type_name<std::underlying_type_t<Field>>();
	} else if constexpr (std::is_floating_point_v<Field>) {
		return "float";
	} else {
		static_assert(std::is_integral_v<Field> || std::is_pointer_v<Field>,
			      "a field is text, a number, an enum or a pointer");
		return std::is_signed_v<Field> ? "int" : "uint";
	}
}

template <class Field> using param = std::conditional_t<is_text<Field>, text_arg, Field>;

template <class Field> STATD_HOT_ inline statd_arg arg_of(const Field &field) noexcept
{
	if constexpr (std::is_same_v<Field, text_arg>) {
		statd_arg arg = { field.text.data ? STATD_TYPE_TEXT : STATD_TYPE_STR, { 0 } };

		if (field.text.data)
			arg.value.text = &field.text;
		return arg;
	} else if constexpr (std::is_enum_v<Field>) {
		return arg_of(static_cast<std::underlying_type_t<Field>>(field));
	} else if constexpr (std::is_pointer_v<Field>) {
		return statd_arg_(reinterpret_cast<uintptr_t>(field));
	} else if constexpr (std::is_floating_point_v<Field>) {
		return statd_arg_(static_cast<double>(field));
	} else {
		using wide = std::conditional_t<std::is_signed_v<Field>, int64_t, uint64_t>;

		return statd_arg_(static_cast<wide>(field));
	}
}

template <class> using field_name = std::string_view;

} // namespace detail

// An event whose fields have these types: statd::event<std::string, int> done("done", "who", "n").
template <class... Fields> class event : public detail::metric<event<Fields...>, statd_event>
{
	static_assert(sizeof...(Fields) <= 32, "an event has at most 32 fields");

public:
	constexpr event() noexcept = default;

	explicit event(text name, detail::field_name<Fields>... names)
	{
		std::string fields;

		(fields.append(fields.empty() ? "" : " ")
			 .append(names)
			 .append(":")
			 .append(detail::type_name<Fields>()),
		 ...);
		this->handle_ = statd_event_new(name.c_str(), fields.c_str());
	}

	// Test this first where the fields cost something to work out.
	STATD_HOT_ bool enabled() const noexcept { return statd_event_is_on_(this->handle_); }

	STATD_HOT_ void emit(detail::param<Fields>... fields) const noexcept
	{
		if (enabled()) {
			const statd_arg args[] = { detail::arg_of(fields)..., {} };

			statd_emit(this->handle_, args, sizeof...(Fields));
		}
	}
};

} // namespace statd

#undef STATD_HOT_
#endif
