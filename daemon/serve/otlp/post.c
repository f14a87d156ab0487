/* daemon/serve/otlp/post.c: the HTTP exchange of OTLP, by libcurl. */
#include <config.h>

#include "daemon/serve/otlp/post.h"

#include "base/text.h"
#include "daemon/serve/otlp/wire.pb-c.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#define TIMEOUT_SECONDS 10L
#define RESPONSE_MAX (4 << 20)
#define HEADERS_MAX (64 << 10)
#define SECRET_PIECE 6
#define GZIP_WINDOW (15 + 16)
#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

#define EXPLAIN(post, ...) ((void)snprintf((post)->why, sizeof((post)->why), __VA_ARGS__))

static bool add_header(struct curl_slist **headers, const char *line)
{
	struct curl_slist *longer = curl_slist_append(*headers, line);

	*headers = longer ? longer : *headers;
	return longer;
}

static int read_text(const char *path, struct buffer *text)
{
	struct buffer bytes = { 0 };
	char *room = buffer_reserve(&bytes, HEADERS_MAX + 1);
	FILE *file = room ? fopen(path, "re") : NULL;
	int r = file ? 0 : -errno;

	if (file) {
		buffer_commit(&bytes, room + fread(room, 1, HEADERS_MAX + 1, file));
		r = ferror(file) ? -errno : bytes.size > HEADERS_MAX ? -EFBIG : 0;
		(void)fclose(file);
	}
	r = r < 0 ? r : text_decode(&bytes, text, NULL);
	buffer_done(&bytes);
	return r;
}

/* A line is "Name: value" or "Name=value". Returns false if it is neither, nor blank or a comment.
 */
static bool add_line(struct curl_slist **headers, char *line)
{
	size_t size, name;

	line += strspn(line, " \t");
	for (size = strlen(line); size > 0 && isspace((unsigned char)line[size - 1]); size--)
		line[size - 1] = '\0';
	if (size == 0 || *line == '#')
		return true;
	name = strspn(line, NAME_CHARS);
	if (name == 0 || name + 1 >= size || !strchr(":=", line[name]) || strchr(line, '\r'))
		return false;
	line[name] = ':';
	return add_header(headers, line);
}

/* The file is read for each request, so that a secret can be renewed with no reload. */
static bool add_secrets(struct post *post, struct curl_slist **headers)
{
	struct buffer text = { 0 };
	int r = *post->headers_file ? read_text(post->headers_file, &text) : 0;
	char *rest = text.data;

	if (r < 0)
		EXPLAIN(post, "cannot read %s: %s", post->headers_file, strerror(-r));
	for (size_t number = 1; rest && !post->why[0]; number++)
		if (!add_line(headers, strsep(&rest, "\n")))
			EXPLAIN(post, "line %zu of %s is not \"Name: value\"", number,
				post->headers_file);
	buffer_done(&text);
	return !post->why[0];
}

static bool gzip(const struct buffer *body, struct buffer *out)
{
	z_stream stream = { .next_in = (Bytef *)body->data, .avail_in = (uInt)body->size };
	bool is_done;

	if (deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
		return false;
	stream.avail_out = (uInt)deflateBound(&stream, body->size);
	stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
	is_done = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
	if (is_done)
		buffer_commit(out, (char *)stream.next_out);
	(void)deflateEnd(&stream);
	return is_done;
}

static size_t on_data(char *data, size_t one, size_t size, void *context)
{
	struct buffer *response = context;

	(void)one;
	if (response->size + size > RESPONSE_MAX)
		return 0;
	buffer_add(response, data, size);
	return size;
}

static int on_progress(void *post, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	(void)a, (void)b, (void)c, (void)d;
	return ((struct post *)post)->is_cancelled;
}

/* A redirect is not followed, since it would take the secrets elsewhere. */
static CURL *open_curl(struct post *post)
{
	CURL *curl = curl_easy_init();

	(void)curl_easy_setopt(curl, CURLOPT_URL, post->endpoint);
	(void)curl_easy_setopt(curl, CURLOPT_USERAGENT, "statd/" PACKAGE_VERSION);
	(void)curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	(void)curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
	(void)curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	(void)curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	(void)curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
	(void)curl_easy_setopt(curl, CURLOPT_XFERINFODATA, post);
	(void)curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	if (*post->ca_file)
		(void)curl_easy_setopt(curl, CURLOPT_CAINFO, post->ca_file);
	return curl;
}

/* Whether the text has some of a header's value, be it only a token's start or end. */
static bool repeats_a_header(const char *text, const struct curl_slist *headers)
{
	for (; headers; headers = headers->next) {
		const char *value = strchr(headers->data, ':') + 1;
		size_t length = strlen(value += strspn(value, " \t"));
		size_t piece = length < SECRET_PIECE ? length : SECRET_PIECE;

		for (size_t at = 0; piece && at + piece <= length; at++)
			if (memmem(text, strlen(text), value + at, piece))
				return true;
	}
	return false;
}

/* What a collector says of an error is left out: some repeat the credentials that they refuse. */
static void judge(struct post *post, const struct curl_slist *secrets, const struct buffer *body)
{
	OtlpWire__Response *response;
	curl_off_t retry_after = 0;
	long status = 0;

	(void)curl_easy_getinfo(post->curl, CURLINFO_RESPONSE_CODE, &status);
	(void)curl_easy_getinfo(post->curl, CURLINFO_RETRY_AFTER, &retry_after);
	if (status / 100 != 2) {
		bool is_passing = status == 429 || (status >= 502 && status <= 504);

		post->outcome = is_passing	? POST_TRY_AGAIN
				: status == 413 ? POST_TOO_LARGE
						: POST_REFUSED;
		post->retry_after = is_passing && retry_after > 0 ? (uint64_t)retry_after : 0;
		EXPLAIN(post, "it answered %ld", status);
		return;
	}
	post->outcome = POST_TAKEN;
	response = otlp_wire__response__unpack(NULL, body->size, (const uint8_t *)body->data);
	if (response && response->partial_success &&
	    response->partial_success->rejected_points > 0) {
		const char *message = response->partial_success->message;

		post->rejected = (uint64_t)response->partial_success->rejected_points;
		if (message && repeats_a_header(message, secrets))
			message = "its message is left out, as it repeats a header";
		EXPLAIN(post, "it rejected some points: %s", message ? message : "no cause given");
	}
	otlp_wire__response__free_unpacked(response, NULL);
}

static void exchange(struct post *post, struct curl_slist *headers,
		     const struct curl_slist *secrets, const struct buffer *body)
{
	struct buffer response = { 0 };
	CURLcode code;

	(void)curl_easy_setopt(post->curl, CURLOPT_HTTPHEADER, headers);
	(void)curl_easy_setopt(post->curl, CURLOPT_POSTFIELDSIZE, (long)body->size);
	(void)curl_easy_setopt(post->curl, CURLOPT_POSTFIELDS, body->data);
	(void)curl_easy_setopt(post->curl, CURLOPT_WRITEDATA, &response);
	code = curl_easy_perform(post->curl);
	if (code == CURLE_OK) {
		judge(post, secrets, &response);
	} else if (code == CURLE_WRITE_ERROR) {
		post->outcome = POST_REFUSED;
		EXPLAIN(post, "its answer is over 4 MiB");
	} else {
		EXPLAIN(post, "%s", curl_easy_strerror(code));
	}
	buffer_done(&response);
}

void post_send(struct post *post, const struct buffer *body)
{
	struct curl_slist *headers = NULL, *last_of_ours;
	struct buffer packed = { 0 };

	post->outcome = POST_TRY_AGAIN;
	post->rejected = post->retry_after = 0;
	post->why[0] = '\0';
	if (!post->curl)
		post->curl = open_curl(post);
	if (!post->curl || !gzip(body, &packed) ||
	    !add_header(&headers, "Content-Type: application/x-protobuf") ||
	    !add_header(&headers, "Content-Encoding: gzip") || !add_header(&headers, "Expect:")) {
		EXPLAIN(post, "out of memory");
	} else {
		for (last_of_ours = headers; last_of_ours->next;)
			last_of_ours = last_of_ours->next;
		if (add_secrets(post, &headers))
			exchange(post, headers, last_of_ours->next, &packed);
	}
	curl_slist_free_all(headers);
	buffer_done(&packed);
}

void post_done(struct post *post)
{
	curl_easy_cleanup(post->curl);
	free(post->endpoint);
	free(post->headers_file);
	free(post->ca_file);
	memset(post, 0, sizeof(*post));
}
