/* The journal, the snapshot, and the reading of /proc's text. */
#include "daemon/source/cgroup.h"
#include "daemon/source/proc.h"
#include "daemon/store/journal_file.h"
#include "daemon/store/snapshot.h"
#include "tests/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRAILER "a trailer, longer than a short record"

static struct buffer contents_of(int fd)
{
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	struct buffer file = { .data = malloc(size), .size = size };

	ck_assert_int_eq(file_read_at(fd, file.data, size, 0), 0);
	return file;
}

static void flip(struct buffer *file, size_t bit)
{
	((uint8_t *)file->data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

/* Record i has sizes[i] bytes of the value i + 1. Then `begun` bytes of one more are written. */
static struct buffer journal_of(const size_t *sizes, size_t n, size_t begun, size_t *ret_committed)
{
	char dir[] = "/tmp/statd-test.XXXXXX";
	struct journal_file *journal;
	struct buffer file;
	uint8_t *room;
	int dir_fd;

	ck_assert_ptr_nonnull(mkdtemp(dir));
	dir_fd = open(dir, O_RDONLY | O_DIRECTORY);
	ck_assert_int_eq(journal_file_create(dir_fd, "j", 42, 41, &journal), 0);
	ck_assert(unlinkat(dir_fd, "j", 0) == 0 && rmdir(dir) == 0 && close(dir_fd) == 0);
	for (size_t i = 0; i < n; i++) {
		ck_assert_int_eq(journal_file_reserve(journal, sizes[i] + 100, &room), 0);
		memset(room, (int)i + 1, sizes[i]);
		journal_file_commit(journal, sizes[i], TRAILER, sizeof(TRAILER));
	}
	if (begun > 0) {
		ck_assert_int_eq(journal_file_reserve(journal, begun, &room), 0);
		memset(room, 0xff, begun);
	}
	*ret_committed = (size_t)journal_file_size(journal);
	file = contents_of(journal_file_fd(journal));
	journal_file_close(journal);
	return file;
}

/* Returns how many records there are, all of which must be as they were written. */
static size_t read_back(const struct buffer *file, const size_t *sizes, int *ret_end)
{
	struct journal_cursor cursor;
	struct decoder record;
	size_t n = 0;

	*ret_end = journal_file_read(file, &cursor);
	for (; *ret_end >= 0 && (*ret_end = journal_file_next(&cursor, &record)) > 0; n++) {
		bool same = decoder_left(&record) == sizes[n];

		for (size_t i = 0; same && i < sizes[n]; i++)
			same = record.next[i] == n + 1;
		ck_assert(same);
	}
	return n;
}

START_TEST(a_journal_has_its_committed_records_and_no_other)
{
	static const size_t sizes[] = { 1, 7, 8, 9, 16000, 4096, 3 << 20, 5, 600000, 1 };
	size_t committed, n = sizeof(sizes) / sizeof(*sizes);
	struct buffer file = journal_of(sizes, n, 64, &committed);
	struct journal_cursor cursor;
	int end;

	ck_assert_uint_eq(read_back(&file, sizes, &end), n);
	ck_assert_int_eq(end, 0);
	ck_assert(journal_file_read(&file, &cursor) == 0 && cursor.token == 42 &&
		  cursor.previous == 41);
	buffer_done(&file);
}
END_TEST

START_TEST(a_trailer_lasts_until_the_next_record_is_begun)
{
	static const size_t sizes[] = { 24, 3, 9 };
	size_t committed;
	struct buffer file = journal_of(sizes, 3, (size_t)_i, &committed);
	struct journal_cursor cursor;
	struct decoder last;

	ck_assert_int_eq(journal_file_read(&file, &cursor), 0);
	for (size_t i = 0; i <= 3; i++)
		ck_assert_int_eq(journal_file_next(&cursor, &last), i < 3);
	ck_assert_uint_eq(decoder_left(&last), _i ? 0 : sizeof(TRAILER));
	ck_assert_str_eq((const char *)last.next, _i ? "" : TRAILER);
	buffer_done(&file);
}
END_TEST

START_TEST(a_damaged_journal_gives_only_the_records_before_the_damage)
{
	static const size_t sizes[] = { 8, 24, 16, 40 };
	size_t committed;
	struct buffer file = journal_of(sizes, 4, 64, &committed);
	int end;

	for (size_t bit = (size_t)40 * 8; bit < committed * 8; bit++) {
		flip(&file, bit);
		ck_assert(read_back(&file, sizes, &end) < 4 && end == -EBADMSG);
		flip(&file, bit);
	}
	for (file.size = 0; file.size < committed; file.size++)
		ck_assert_uint_lt(read_back(&file, sizes, &end), 4);
	buffer_done(&file);
}
END_TEST

static void save_number(void *context, struct buffer *out)
{
	encode_uint(out, *(uint64_t *)context);
}

static int load_number(void *context, struct decoder *in)
{
	*(uint64_t *)context = in ? decode_below(in, 1000) : 0;
	return 0;
}

static struct buffer snapshot_of(const struct saved_part parts[PARTS], uint64_t *changed)
{
	struct snapshot_id mark = { 1, 2, 3 };
	struct snapshot_child child;
	int fd = memfd_create("snapshot", 0);
	struct buffer file;

	ck_assert_int_eq(snapshot_fork(fd, &mark, parts, &child), 0);
	*changed = 0;
	ck_assert_int_eq(snapshot_reap(&child, false), 0);
	file = contents_of(fd);
	(void)close(fd);
	return file;
}

START_TEST(a_snapshot_has_the_state_as_it_was_begun_and_shows_any_damage)
{
	uint64_t number = 300;
	struct saved_part parts[PARTS] = { { save_number, load_number, NULL, &number } };
	struct buffer file = snapshot_of(parts, &number);
	struct snapshot_id mark;

	ck_assert_int_eq(snapshot_check(&file, &mark), 0);
	ck_assert(mark.lineage == 1 && mark.generation == 2 && mark.token == 3);
	ck_assert_int_eq(snapshot_load(&file, parts), 0);
	ck_assert_uint_eq(number, 300);
	for (size_t bit = 0; bit < file.size * 8; bit++) {
		flip(&file, bit);
		ck_assert_int_lt(snapshot_check(&file, &mark), 0);
		flip(&file, bit);
	}
	while (file.size-- > 0)
		ck_assert_int_eq(snapshot_check(&file, &mark), -EBADMSG);
	buffer_done(&file);
}
END_TEST

START_TEST(a_part_that_fails_to_load_leaves_all_of_them_empty)
{
	uint64_t good = 5, bad = 1000;
	struct saved_part parts[PARTS] = { { save_number, load_number, NULL, &good },
					   { save_number, load_number, NULL, &bad } };
	struct buffer file = snapshot_of(parts, &bad);

	ck_assert_int_eq(snapshot_load(&file, parts), -EBADMSG);
	ck_assert_uint_eq(good, 0);
	buffer_done(&file);
}
END_TEST

static const struct {
	const char *cgroups, *unit;
} units[] = {
	{ "0::/system.slice/db.service", "db.service" },
	{ "0::/system.slice/system-web.slice/web@1.service/workers", "web@1.service" },
	{ "0::/system.slice/db.service/other.service", "db.service" },
	{ "0::/user.slice/user-7.slice/session-3.scope", "session-3.scope" },
	{ "0::/user.slice/user-7.slice/user@7.service/app.slice/x.service", "x.service" },
	{ "3:cpu:/a.service\n1:name=systemd:/system.slice/old.service\n0::/", "old.service" },
	{ "0::/system.slice/\xff.service", "\\xff.service" },
	{ "0::/docker/4f1c/init.scope", "" },
	{ "0::/", "" },
	{ "", "" },
};

START_TEST(the_unit_is_read_from_the_cgroup)
{
	char unit[PROC_UNIT_SIZE], *cgroups = strdup(units[_i].cgroups);

	proc_unit_of_cgroups(cgroups, unit);
	free(cgroups);
	ck_assert_str_eq(unit, units[_i].unit);
}
END_TEST

static const struct {
	const char *one, *other;
	bool share_throttled, share_pressure;
} neighbours[] = {
	{ "0::/a", "0::/a", true, true },
	{ "0::/a", "0::/b", false, false },
	{ "2:pids:/x\n1:cpu,cpuacct:/a\n0::/a", "2:pids:/y\n1:cpu,cpuacct:/a\n0::/a", true, true },
	{ "1:cpu:/slice\n0::/slice/a", "1:cpu:/slice\n0::/slice/b", true, false },
	{ "1:cpu:/a\n0::/", "1:cpu:/b\n0::/", false, true },
};

START_TEST(a_figure_is_shared_if_its_own_cgroup_is)
{
	struct cgroup_ids one = cgroup_ids_of(neighbours[_i].one);
	struct cgroup_ids other = cgroup_ids_of(neighbours[_i].other);

	ck_assert_int_eq(one.throttled == other.throttled, neighbours[_i].share_throttled);
	ck_assert_int_eq(one.pressure == other.pressure, neighbours[_i].share_pressure);
	ck_assert_uint_ne(one.throttled, one.pressure);
}
END_TEST

void unit_add(TCase *tests)
{
	tcase_add_test(tests, a_journal_has_its_committed_records_and_no_other);
	tcase_add_loop_test(tests, a_trailer_lasts_until_the_next_record_is_begun, 0, 2);
	tcase_add_test(tests, a_damaged_journal_gives_only_the_records_before_the_damage);
	tcase_add_test(tests, a_snapshot_has_the_state_as_it_was_begun_and_shows_any_damage);
	tcase_add_test(tests, a_part_that_fails_to_load_leaves_all_of_them_empty);
	tcase_add_loop_test(tests, the_unit_is_read_from_the_cgroup, 0,
			    sizeof(units) / sizeof(*units));
	tcase_add_loop_test(tests, a_figure_is_shared_if_its_own_cgroup_is, 0,
			    sizeof(neighbours) / sizeof(*neighbours));
}
