// A Node program to measure. It allocates as many MiB as its argument says.
const live = new Array(65536);
for (let i = 0; i < Number(process.argv[2]) * 4096; i++)
	live[i % live.length] = new Array(30);
