/* Emits fields that only the header's macros can get wrong. Built by test_hosts.py, as C and C++.
 */
#include <statclient.h>

#ifdef __cplusplus
#include <string>

static std::string name(int n)
{
	return "a name too long to fit inside the string, " + std::to_string(n);
}
#define NAME name(7).c_str()
#else
#define NAME "a name too long to fit inside the string, 7"
#endif

int main(void)
{
	statd_event event = statd_event_new("fields", "text:str addr:uint");
	const statd_counter base = statd_counter_new("labelled", NULL, NULL, NULL);
	void *address = (void *)0x1234;

	STATD_EMIT(event, NAME, address);
	statd_add(statd_with_n(statd_with(base, "a", NAME), "b", "xyz", 2), 1);
	return 0;
}
