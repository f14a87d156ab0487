/* The daemon's small parts: settings, drops, the scheduler and the system directory. */
#include "daemon/core/drops.h"
#include "daemon/core/log.h"
#include "daemon/core/scheduler.h"
#include "daemon/source/system_dir.h"
#include "tests/unit.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NO_NOTES "\"problems\":[],\"warnings\":[]"

static void set(struct config *config, const char *section, const char *key, const char *value)
{
	char why[CONFIG_WHY_SIZE];

	ck_assert_msg(config_set(config, section, key, value, why) == 0, "%s", why);
}

START_TEST(settings_take_their_units)
{
	struct config c;

	ck_assert_int_eq(config_init(&c), 0);
	ck_assert_uint_eq(c.daemon.tick, 100000000);
	ck_assert_str_eq(c.http.listen, "");
	set(&c, "Daemon", "TICK", " \"0.05 s\" ");
	set(&c, "limits", "memory-per-user", "1.5GiB");
	set(&c, "retention", "series", "forever");
	set(&c, "mmu", "windows", "\"5 s, 500us 5s\"");
	ck_assert_uint_eq(c.daemon.tick, 50000000);
	ck_assert_uint_eq(c.limits.memory_per_user, UINT64_C(3) << 29);
	ck_assert_uint_eq(c.retention.series, UINT64_MAX);
	ck_assert_uint_eq(c.mmu.windows.n, 2);
	ck_assert_uint_eq(c.mmu.windows.items[0], 500000);
	ck_assert_uint_eq(c.mmu.windows.items[1], UINT64_C(5000000000));
	config_done(&c);
}
END_TEST

START_TEST(lists_add_up_and_keep_patterns_whole)
{
	struct config c;

	ck_assert_int_eq(config_init(&c), 0);
	set(&c, "metrics", "disable", "gone");
	set(&c, "metrics", "disable", "");
	set(&c, "metrics", "disable", "a.*, b{k=\"x, }y\",l=\"z\"} 'c'");
	set(&c, "metrics", "disable", "d");
	ck_assert_uint_eq(c.metrics.disable.n, 4);
	ck_assert_str_eq(c.metrics.disable.items[0], "a.*");
	ck_assert_str_eq(c.metrics.disable.items[1], "b{k=\"x, }y\",l=\"z\"}");
	ck_assert_str_eq(c.metrics.disable.items[2], "c");

	set(&c, "http", "buckets", "gc.* 1ms 10 4KiB");
	ck_assert_str_eq(c.http.buckets.items[0].pattern, "gc.*");
	ck_assert_uint_eq(c.http.buckets.items[0].bounds.n, 3);
	ck_assert_uint_eq(c.http.buckets.items[0].bounds.items[0], 10);
	ck_assert_uint_eq(c.http.buckets.items[0].bounds.items[1], 4096);
	ck_assert_uint_eq(c.http.buckets.items[0].bounds.items[2], 1000000);
	config_done(&c);
}
END_TEST

static void add_count(void *text, const char *cause, uint64_t count)
{
	buffer_add_format(text, " %s=%" PRIu64, cause, count);
}

/* What `status` shows, then the counts of the caller's app "db". */
static void expect_shown(const struct drops *drops, struct caller caller, const char *json,
			 const char *of_db)
{
	struct emit *out = emit_new_text();
	struct buffer text = { 0 };
	size_t size;

	emit_object(out, NULL);
	drops_emit(drops, &caller, out);
	ck_assert_str_eq(emit_text(out, &size) + 1, json);
	drops_each_of_app(drops, &caller, caller.uid, "db", add_count, &text);
	ck_assert_str_eq(text.size ? text.data + 1 : "", of_db);
	buffer_done(&text);
	emit_free(out);
}

START_TEST(a_user_is_shown_only_its_own_drops)
{
	struct drops *drops;

	log_set_level(LOG_LEVEL_ERROR);
	ck_assert_int_eq(drops_new(&drops), 0);
	drops_declare(drops, "range");
	drops_add(drops, "space", 1, "db", 2);
	drops_add(drops, "space", 1, NULL, 1);
	drops_add(drops, "space", 2, "db", UINT64_MAX);
	drops_problem(drops, 1, "file", "old");
	drops_problem(drops, 1, "file", "is %s", "new");
	drops_problem(drops, 2, "secret", "why");
	drops_warn(drops, "disk", "slow");
	expect_shown(
		drops, (struct caller){ .uid = 1 },
		"\"dropped\":{\"range\":0,\"space\":3},"
		"\"problems\":[{\"what\":\"file\",\"why\":\"is new\"}],\"warnings\":[\"slow\"]",
		"space=2");

	drops_forget_app(drops, 1, "db");
	drops_problem_clear(drops, 1, "file");
	drops_warn_clear(drops, "disk");
	expect_shown(drops, (struct caller){ .uid = 1 },
		     "\"dropped\":{\"range\":0,\"space\":3}," NO_NOTES, "");
	expect_shown(drops, (struct caller){ .sees_all = true },
		     "\"dropped\":{\"range\":0,\"space\":9223372036854775807},"
		     "\"problems\":[{\"what\":\"secret\",\"why\":\"why\"}],\"warnings\":[]",
		     "");
	drops_free(drops);
}
END_TEST

START_TEST(a_dynamic_uid_shows_nothing_of_its_last_holder)
{
	const uid_t uid = 61200;
	const struct caller first = { .uid = uid, .systemd_unit = "first.service" };
	const struct caller second = { .uid = uid, .systemd_unit = "second.service" };
	struct drops *drops;

	log_set_level(LOG_LEVEL_ERROR);
	ck_assert_int_eq(drops_new(&drops), 0);
	drops_add_of_unit(drops, "space", uid, "first.service", "db", 1);
	drops_add(drops, "space", uid, "db", 10);
	drops_problem(drops, uid, "file", "secret");
	expect_shown(drops, first, "\"dropped\":{\"space\":1}," NO_NOTES, "space=1");
	expect_shown(drops, second, "\"dropped\":{}," NO_NOTES, "");
	expect_shown(drops, (struct caller){ .uid = uid }, "\"dropped\":{}," NO_NOTES, "");

	drops_add_of_unit(drops, "space", uid, "second.service", "db", 100);
	drops_problem_clear(drops, uid, "file");
	expect_shown(drops, second, "\"dropped\":{\"space\":100}," NO_NOTES, "space=100");
	expect_shown(drops, (struct caller){ .uid = uid, .sees_all = true },
		     "\"dropped\":{\"space\":111}," NO_NOTES, "space=111");
	drops_free(drops);
}
END_TEST

START_TEST(one_users_problems_do_not_push_out_anothers)
{
	struct drops *drops;
	const struct caller root = { .sees_all = true };
	struct emit *out = emit_new_text();
	size_t size;

	log_set_level(LOG_LEVEL_ERROR);
	ck_assert_int_eq(drops_new(&drops), 0);
	drops_problem(drops, 1, "first", "why");
	for (int i = 0; i < 1000; i++) {
		char what[16];

		(void)snprintf(what, sizeof(what), "%d", i);
		drops_problem(drops, 2, what, "why");
	}
	emit_object(out, NULL);
	drops_emit(drops, &root, out);
	ck_assert_uint_eq(drops_count_problems(drops, &root), 101);
	ck_assert(strstr(emit_text(out, &size),
			 "[{\"what\":\"first\",\"why\":\"why\"},{\"what\":\"900\","));
	emit_free(out);
	drops_free(drops);
}
END_TEST

struct worker {
	struct task task;
	struct scheduler *scheduler;
	char *order;
	int turns;
	char name;
};

static void work(void *context, uint64_t deadline)
{
	struct worker *worker = context;

	(void)deadline;
	worker->order[strlen(worker->order)] = worker->name;
	if (--worker->turns > 0)
		task_wake(worker->scheduler, &worker->task);
}

START_TEST(users_take_turns_however_many_tasks_they_have)
{
	struct event_base *base = event_base_new();
	struct scheduler *scheduler = scheduler_new(base);
	struct worker workers[5];
	char order[32] = "";

	ck_assert_ptr_nonnull(scheduler);
	for (int i = 0; i < 5; i++) {
		workers[i] =
			(struct worker){ { .run = work, .context = &workers[i], .uid = i == 4 },
					 scheduler,
					 order,
					 i == 4 ? 4 : 2,
					 "abcdZ"[i] };
		task_wake(scheduler, &workers[i].task);
		task_wake(scheduler, &workers[i].task);
	}
	task_cancel(scheduler, &workers[2].task);
	ck_assert_int_eq(event_base_dispatch(base), 1);
	ck_assert_str_eq(order, "aZbZdZaZbd");
	scheduler_free(scheduler);
	event_base_free(base);
}
END_TEST

static void read_target(char target[PATH_MAX])
{
	ssize_t size = readlink("run/clients", target, PATH_MAX - 1);

	ck_assert_int_gt(size, 0);
	target[size] = '\0';
}

static void check_system_dir(const char *root)
{
	char first[PATH_MAX], second[PATH_MAX];
	struct stat status;

	read_target(first);
	ck_assert_int_eq(stat(first, &status), 0);
	ck_assert_uint_eq(status.st_mode, S_IFDIR | 01777);
	ck_assert_int_gt(getxattr(first, "system.posix_acl_default", NULL, 0), 0);
	ck_assert_int_eq(system_dir_ensure("run", root), 0);

	/* Something else has taken the name. */
	ck_assert_int_eq(rmdir(first), 0);
	ck_assert_int_eq(symlink("/tmp", first), 0);
	ck_assert_int_eq(system_dir_ensure("run", root), 1);
	read_target(second);
	ck_assert_str_ne(first, second);

	ck_assert_int_eq(chmod("run", 0777), 0);
	ck_assert_int_eq(system_dir_ensure("run", root), -EPERM);
	ck_assert(unlink(first) == 0 && rmdir(second) == 0 && unlink("run/clients") == 0);
}

START_TEST(the_system_directory_is_made_and_made_again)
{
	char root[] = "/dev/shm/statd-test.XXXXXX";
	int r;

	ck_assert(mkdtemp(root) && chdir(root) == 0);
	r = system_dir_ensure("run", root);
	if (r == -EOPNOTSUPP) {
		unit_skip(__func__, "/dev/shm has no ACLs");
	} else {
		ck_assert_int_eq(r, 1);
		check_system_dir(root);
	}
	ck_assert(rmdir("run") == 0 && chdir("/") == 0 && rmdir(root) == 0);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, settings_take_their_units);
	tcase_add_test(tests, lists_add_up_and_keep_patterns_whole);
	tcase_add_test(tests, a_user_is_shown_only_its_own_drops);
	tcase_add_test(tests, a_dynamic_uid_shows_nothing_of_its_last_holder);
	tcase_add_test(tests, one_users_problems_do_not_push_out_anothers);
	tcase_add_test(tests, users_take_turns_however_many_tasks_they_have);
	tcase_add_test(tests, the_system_directory_is_made_and_made_again);
}
