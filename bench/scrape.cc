/*
 * Writes the same metrics to statd and to prometheus-cpp, for a scrape of each.
 *
 * Its arguments are "counters" or "histograms", and how many. It prints "ready". Each line of stdin
 * then has prometheus-cpp collect and serialize, and is answered with the CPU seconds and the
 * bytes.
 */
#include "proto/bucket.h"

#include <ctime>
#include <iostream>
#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <random>
#include <statclient.h>

static const int SERIES_OF_A_NAME = 100;
static const int SAMPLES = 1000;

/* statd's default for ns, in seconds. */
static std::vector<double> bounds()
{
	std::vector<double> all;

	for (uint64_t decade = 100; decade <= 100000000000; decade *= 10)
		for (uint64_t step : { 1u, 2u, 5u })
			if (decade * step <= 100000000000)
				all.push_back(static_cast<double>(
						      shm_bucket_high(shm_bucket(decade * step))) /
					      1e9);
	return all;
}

static void add_counter(prometheus::Registry &registry, const std::string &name,
			const prometheus::Labels &labels, uint64_t value)
{
	statd_add(statd_counter_new(name.c_str(), nullptr, "Help.",
				    STATD_LABELS("id", labels.at("id").c_str())),
		  value);
	prometheus::BuildCounter()
		.Name(name + "_total")
		.Help("Help.")
		.Register(registry)
		.Add(labels)
		.Increment(static_cast<double>(value));
}

static void add_histogram(prometheus::Registry &registry, const std::string &name,
			  const prometheus::Labels &labels, std::mt19937_64 &random)
{
	statd_sampler ours = statd_sampler_new(name.c_str(), "ns", "Help.",
					       STATD_LABELS("id", labels.at("id").c_str()));
	auto &theirs = prometheus::BuildHistogram()
			       .Name(name + "_seconds")
			       .Help("Help.")
			       .Register(registry)
			       .Add(labels, bounds());
	std::lognormal_distribution<double> latency(14, 0.5);

	for (int i = 0; i < SAMPLES; i++) {
		double ns = latency(random);

		statd_sample(ours, static_cast<uint64_t>(ns));
		theirs.Observe(ns / 1e9);
	}
}

int main(int argc, char **argv)
{
	prometheus::Registry registry;
	std::mt19937_64 random(1); /* NOLINT(cert-msc32-c,cert-msc51-cpp): every run is alike. */

	if (argc != 3)
		return 2;
	for (int i = 0; i < std::stoi(argv[2]); i++) {
		std::string name = "load_" + std::to_string(i / SERIES_OF_A_NAME);
		prometheus::Labels labels = { { "app", "scrape" },
					      { "user", "bench" },
					      { "id", std::to_string(i) } };

		if (std::string(argv[1]) == "counters")
			add_counter(registry, name, labels, random() % 1000000000);
		else
			add_histogram(registry, name, labels, random);
	}
	std::cout << "ready" << std::endl;
	for (std::string line; std::getline(std::cin, line);) {
		std::clock_t start = std::clock();
		size_t size = prometheus::TextSerializer().Serialize(registry.Collect()).size();

		std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC << ' '
			  << size << std::endl;
	}
	return 0;
}
