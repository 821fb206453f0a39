// What a plan can generate, and with which of its entries. None of this needs a device.
#pragma once

#include "runtime/generate/Request.h"
#include "runtime/plan/PlanFile.h"

namespace hlx::generate {

/// The most tokens that a prompt may have.
int64_t contextLength(const PlanFile &plan);
int64_t vocabularySize(const PlanFile &plan);
/// How many texts are decoded at once.
int64_t slotCount(const PlanFile &plan);
/// Whether its caches can go on from any earlier position, as a recurrent state cannot.
bool canRewind(const PlanFile &plan);

bool isGreedy(const GenerationRequest &request);
/// The top-k that the samplers get.
int64_t candidateCount(const PlanFile &plan, const GenerationRequest &request);
/// The entries that give one token for each of these requests.
std::vector<std::string> tokenEntries(const PlanFile &plan, std::span<const GenerationRequest *const> requests);

/// The entries that a session needs for the request, whatever its prompt. Refuses a plan that cannot generate, or not
/// with these settings.
Result<std::vector<std::string>> entriesFor(const PlanFile &plan, const GenerationRequest &request);
/// The entries for any request.
Result<std::vector<std::string>> allEntries(const PlanFile &plan);
Status checkPrompt(const PlanFile &plan, std::span<const int32_t> prompt);

} // namespace hlx::generate
