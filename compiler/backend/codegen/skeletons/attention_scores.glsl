// The mask, scores, probabilities and dropout of hlx.attention, for all attention skeletons. A tile's rows past the
// last query or key are masked like any other.
const uint GROUP = HEADS / KEY_HEADS;

// Plain scores stay unscaled, and the scale joins the multiplication inside exp().
const bool IS_PLAIN = !HAS_BIAS && SOFTCAP == 0.0 && SCALE > 0.0 && SCALE < 1e6;
const float SCORE_UNIT = IS_PLAIN ? SCALE : 1.0;
// The running maximum starts here. It is finite, so that a fully masked row gives zeros and not NaN.
const float SCORE_FLOOR = IS_PLAIN ? -1e30 : -FLOAT_MAX;

// Where the query's record starts, in a row that holds several. It never falls from one query to the next.
int firstKeyOf(uint example, uint query) { return HAS_FIRST_KEY ? loadFirstKey(example, min(query, QUERIES - 1u)) : 0; }

bool isInBand(uint example, uint query, uint key) {
  int ahead = int(key) - int(query) - loadPosition(example);
  return query < QUERIES && key < KEYS && (!HAS_AHEAD || ahead <= AHEAD) && (!HAS_BEHIND || -ahead <= BEHIND);
}

bool isInRecord(uint example, uint query, uint key) { return !HAS_FIRST_KEY || int(key) >= firstKeyOf(example, query); }

bool isVisible(uint example, uint query, uint key) {
  bool isOwn = isInRecord(example, query, key);
  return isInBand(example, query, key) && isOwn;
}

bool isAllInBand(uint example, uint firstQuery, uint queries, uint firstKey, uint keys) {
  return isInBand(example, firstQuery + queries - 1u, firstKey) && isInBand(example, firstQuery, firstKey + keys - 1u);
}

// Most tiles lie away from the mask's edges, and skip it.
bool isAllVisible(uint example, uint firstQuery, uint queries, uint firstKey, uint keys) {
  bool isOwn = isInRecord(example, firstQuery + queries - 1u, firstKey);
  return isAllInBand(example, firstQuery, queries, firstKey, keys) && isOwn;
}

// The keys that some of these queries see, from the start of a tile.
uvec2 keysSeenBy(uint example, uint firstQuery, uint queries, uint tile) {
  int first = int(firstQuery) + loadPosition(example);
  int begin = max(HAS_BEHIND ? first - BEHIND : 0, firstKeyOf(example, firstQuery));
  return uvec2(uint(max(begin, 0)) / tile * tile,
               HAS_AHEAD ? uint(clamp(first + int(queries) + AHEAD, 0, int(KEYS))) : KEYS);
}

// The first query whose record starts after `key`, by bisection. A row of one record takes a single load.
uint firstQueryPast(uint example, uint key) {
  if (!HAS_FIRST_KEY || firstKeyOf(example, QUERIES - 1u) <= int(key)) return QUERIES;
  uint low = 0u, high = QUERIES - 1u;
  while (low < high) {
    uint middle = (low + high) / 2u;
    if (firstKeyOf(example, middle) > int(key)) high = middle;
    else low = middle + 1u;
  }
  return low;
}

uvec2 queriesSeeing(uint example, uint firstKey, uint keys, uint tile) {
  int first = int(firstKey) - loadPosition(example);
  uint end = HAS_BEHIND ? uint(clamp(first + int(keys) + BEHIND, 0, int(QUERIES))) : QUERIES;
  return uvec2(HAS_AHEAD ? uint(max(first - AHEAD, 0)) / tile * tile : 0u,
               min(end, firstQueryPast(example, firstKey + keys - 1u)));
}

float capped(float product) { return hlx_tanh(product * (SCALE / (SOFTCAP == 0.0 ? 1.0 : SOFTCAP))); }

// In units of SCORE_UNIT. Every pass must round alike, since a large bias leaves few bits.
float scoreOf(float product, uint example, uint head, uint query, uint key) {
  if (IS_PLAIN) return product;
  float bias = loadBias(example, head, min(query, QUERIES - 1u), min(key, KEYS - 1u));
  precise float score = SOFTCAP == 0.0 ? fma(product, SCALE, bias) : fma(capped(product), SOFTCAP, bias);
  return score;
}

// The derivative of a score by its product, over SCALE.
float scoreSlope(float product) { return SOFTCAP == 0.0 ? 1.0 : 1.0 - capped(product) * capped(product); }

// Times a constant `gain`.
float weightOf(float score, float top, float gain) {
  return exp2(IS_PLAIN ? fma(score, SCALE * LOG2_E, fma(top, -SCALE * LOG2_E, log2(gain)))
                       : fma(score - top, LOG2_E, log2(gain)));
}

// What earlier weights are multiplied by when the maximum rises.
float correctionOf(float oldTop, float top) { return exp2((oldTop - top) * (SCORE_UNIT * LOG2_E)); }

float inverseOrZero(float total) { return total == 0.0 ? 0.0 : 1.0 / total; }
vec2 logSumOf(float top, float total) { return total == 0.0 ? vec2(0) : vec2(top * SCORE_UNIT, log(total)); }

// Plain scores need only the sum of the log-sum's two terms.
float shiftOf(vec2 logSum) { return (logSum.x + logSum.y) * LOG2_E; }
float probabilityOf(float score, vec2 logSum, float shift) {
  if (IS_PLAIN) return exp2(fma(score, SCALE * LOG2_E, -shift));
  precise float exponent = score - logSum.x - logSum.y;
  return exp(exponent);
}

struct Dropout {
  // hlx.random is at least the rate when its bits are at least `threshold`.
  uint key, threshold;
  float gain;
};

Dropout dropoutOf(uint example) {
  float rate = loadDropoutRate();
  return Dropout(loadRandomKey(example), uint(ceil(rate * 16777216.0)) << 8, 1.0 / (1.0 - rate));
}

bool isKept(Dropout dropout, uint head, uint query, uint key) {
  return randomBits(dropout.key, (head * QUERIES + query) * KEYS + key) >= dropout.threshold;
}

float keepFactor(Dropout dropout, uint head, uint query, uint key) {
  return isKept(dropout, head, query, key) ? dropout.gain : 0.0;
}
