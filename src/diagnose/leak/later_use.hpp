// Signs that what a loop gathered was wanted: as data for later work, or as a result.
#pragma once

#include "analysis/loop.hpp"
#include "diagnose/leak/sites.hpp"

namespace vramwhy {

// Whether the program did more after a loop than in it, so that the loop only loaded what that used. What ran
// during the loop too is background, such as an idle server's timers, and an import uses nothing. Data on a
// GPU is worked on by launches, and not by taking more.
bool was_followed_by_more(const Loop& loop, uint64_t end, uint64_t space, const ProcessEvidence& evidence);

// Whether one block of their size came next, as from torch.cat or numpy.stack, or a few, as a table's
// columns.
bool were_joined(const SiteHistory& site, const Trend& trend, const ProcessHistory& process);

// Whether most of the loop's work went on temporaries, and not on gathering this or anything else.
bool made_mostly_temporaries(const SiteHistory& site, const Loop& loop);

// Whether the program did most of its writing afterwards, and wrote as much as was gathered. If the loop made
// little else, that may be compressed. A checkpoint after a loop of real work fits neither.
bool was_written_out(const SiteHistory& site, const Trend& trend, const Loop& loop,
                     const ProcessHistory& process);

// A program that gathers more before or after, and frees this too in the end, is working toward a result if
// this took less long or is one growing buffer.
bool is_minor_phase(const SiteHistory& site, const Trend& trend, const std::vector<SiteHistory>& all);

// What native code frees in the end has an owner, and is a result unless it grew beside a loop of other work.
// A parser's loop makes little else, and the program then works on the result for a while. Python is left
// out, because it frees everything and computes for a while as it ends.
bool is_result(const SiteHistory& site, const Loop& loop, const ProcessEvidence& evidence);

}  // namespace vramwhy
