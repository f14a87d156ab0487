/* libclient/error.c: keeps the message of each thread's last failure. */
#include "libclient/error.h"

#include "libclient/thread.h"
#include "proto/name.h"

#include <errno.h>
#include <string.h>

#define MESSAGE_SIZE 208
/* A longer part is a user's name or path, and must not crowd out the cause after it. */
#define PART_MAX 96

/* Not in TLS, of which a library that is loaded late has little. A thread keeps its place until
 * as many other threads have failed as there are places. */
static struct message {
	const struct client_thread *owner;
	char text[MESSAGE_SIZE];
} messages[UINT8_MAX];

static struct message *own_message(void)
{
	struct message *message = this_thread.message ? &messages[this_thread.message - 1] : NULL;

	return message && shm_load(&message->owner) == &this_thread ? message : NULL;
}

int error_set_list(int error, const char *const *parts)
{
	static uint32_t turn;
	size_t length = 0;
	char *message;

	if (!own_message())
		this_thread.message = (uint8_t)(shm_add(&turn, 1) % UINT8_MAX + 1);
	shm_store(&messages[this_thread.message - 1].owner, &this_thread);
	message = messages[this_thread.message - 1].text;
	message[0] = '\0';
	for (; *parts; parts++) {
		(void)utf8_escape(message + length, MESSAGE_SIZE - length, *parts,
				  strnlen(*parts, PART_MAX));
		for (; message[length]; length++)
			if ((unsigned char)message[length] < ' ' || message[length] == 0x7f)
				message[length] = '?';
	}
	errno = error;
	return -1;
}

const char *error_text(int error)
{
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
	const char *text = strerrordesc_np(error);

	return text ? text : "Unknown error";
#else
	return strerror(error);
#endif
}

const char *error_of_mapping(int error)
{
	return error == EAGAIN || (error == ENOMEM && shm_load(&memory_is_at_lock_limit))
		       ? "memory is locked, and at RLIMIT_MEMLOCK (ulimit -l)"
		       : error_text(error);
}

const char *statd_error(void)
{
	if (own_message())
		return own_message()->text;
	return this_thread.message ? "a call failed, and since then too many in other threads" : "";
}
