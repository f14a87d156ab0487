/* proto/request.h: one line from the socket, checked and decoded. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct field;
struct metric_format;
struct shm_label;

#define REQUEST_WHY_SIZE 320

#define REQUEST_DEPTH_MAX 16  /* Of nested lists and objects. */
#define REQUEST_LIST_MAX 1024 /* Items in any one list. */
#define REQUEST_PERCENTILES_MAX 32
#define REQUEST_VALUES_MAX 8192 /* In all. */

/* The values of "by". */
enum request_by {
	REQUEST_BY_DEFAULT, /* Not given: the op chooses. */
	REQUEST_BY_THREAD,
	REQUEST_BY_TYPE,
	REQUEST_BY_GROUP,
	REQUEST_BY_PROCESS,
	REQUEST_BY_APP,
	REQUEST_BY_SERVICE, /* An app, apart for each systemd service that runs it. */
};

/* A key whose value is one string or a list of them. */
struct request_list {
	const char **items;
	size_t n;
};

/* All zero is a request with no keys. Strings are valid UTF-8, and NULL if not given. */
struct request {
	const char *op;
	struct request_list match; /* Well-formed patterns; none selects everything. */
	struct request_list exclude;
	struct request_list without;
	const char *app;
	const char *user; /* A name, or a number as text. */
	const char *type;
	const char *group;
	int32_t pid; /* 0 if not given. */
	enum request_by by;
	const json_t *uids;	   /* A list of the only users to show, or NULL. */
	unsigned kinds;		   /* A set; 0 if not given. */
	uint32_t over;		   /* Bit 1 << h for each horizon; 0 if not given. */
	uint64_t for_ns;	   /* 0 if not given. */
	uint32_t buckets;	   /* The horizons that are to have them; all bits for true. */
	struct field *percentiles; /* Ascending and distinct. */
	size_t n_percentiles;
	bool has_limit;
	int64_t limit;
	bool lifetime;
	bool has_since, has_until;
	double since, until; /* In seconds since 1970. */
	int64_t step;	     /* In seconds; 0 if not given. */
	bool apps;
	bool no_zeros;
	bool fresh;
	bool final;
	json_t *json; /* The whole object: it holds the strings, and the keys of a single op. */

	/* Only the daemon's own requests have these. */
	/* Totals never fall part of the way. Unless it is by service, the processes of each service
	 * and of each STATD_LABELS have rows of their own. */
	bool for_export;
	bool takes_exemplars;
	const struct metric_format *format;
};

/* Reads a line, which need not end in NUL. Keys that are not listed above are left to the op.
 * Returns 0, -ENOMEM, or -EINVAL with the cause in why. */
int request_parse(const char *line, size_t size, struct request *ret, char why[REQUEST_WHY_SIZE]);
/* The same for an object at hand, of which it takes a reference of its own. */
int request_from_json(json_t *object, struct request *ret, char why[REQUEST_WHY_SIZE]);
void request_done(struct request *request);

/* Refuses any key but "op", "fresh" and the space-separated `keys`, and any that another would
 * leave without effect. Returns 0 or -EINVAL. */
int request_check_keys(const struct request *request, const char *keys, char why[REQUEST_WHY_SIZE]);

/* Whether "match" and "exclude" select such a series. */
bool request_matches(const struct request *request, const char *name,
		     const struct shm_label *labels, size_t n_labels);
/* Whether the key is there, and is not null, false or an empty list. */
bool request_has(const struct request *request, const char *key);

/* Whether it is answered from the stored history. */
static inline bool request_is_range(const struct request *request)
{
	return request->has_since || request->has_until || request->step || request->apps;
}

/* Whether "user" is absent, or is this one's name or number. */
bool request_admits_user(const struct request *request, uid_t uid, const char *name);
/* Whether "uids" lets that user's rows be shown. */
bool request_admits_uid(const struct request *request, uid_t uid);

/* For the keys of a single op. Each returns 1 with the value, 0 if the key is absent or null, or
 * -EINVAL with the cause in why. Seconds are returned as ns. */
int request_bool(const struct request *request, const char *key, bool *ret,
		 char why[REQUEST_WHY_SIZE]);
int request_string(const struct request *request, const char *key, const char **ret,
		   char why[REQUEST_WHY_SIZE]);
int request_integer(const struct request *request, const char *key, int64_t min, int64_t max,
		    int64_t *ret, char why[REQUEST_WHY_SIZE]);
int request_seconds(const struct request *request, const char *key, uint64_t *ret,
		    char why[REQUEST_WHY_SIZE]);

/* The word in JSON, such as "thread". */
const char *request_by_name(enum request_by by);
