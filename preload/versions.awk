# preload/versions.awk: reads `objdump -T libc.so.6`, and says which version each wrapper stands for.
#
# It prints a header, with each function's default version. If `wrapped` lists the wrapped
# functions, it prints their version script instead. A wrapper is exported without a version, and so
# stands in for all, unless libc's versions are different code. Then it is exported as the default
# version alone, and a program that was built for another goes straight to libc.

/ \.text/ {
	name = $NF
	version = $(NF - 1)
	if (name in address && address[name] != $1)
		versions_differ[name] = 1
	address[name] = $1
	if (version ~ /^GLIBC_[0-9]/) # The others are in parentheses.
		default_version[name] = version
}

END {
	if (!("read" in default_version)) {
		print "cannot find the versions of libc's functions" >"/dev/stderr"
		exit 1
	}
	if (!split(wrapped, names))
		for (name in default_version)
			print "#define VERSION_OF_" name, default_version[name]
	else
		print_version_script()
}

function print_version_script(   i, members) {
	members["STATD_PRELOAD"] = "" # A script may not be empty.
	for (i = 1; i in names; i++)
		if (names[i] in versions_differ)
			members[default_version[names[i]]] = members[default_version[names[i]]] " " names[i] ";"
	for (version in members)
		print version, "{" members[version], "};"
}
