#include "extensions/resume/stitcher.h"

#include <algorithm>
#include <utility>

namespace warmroute::resume {
namespace {

// The first event lists the prompt's tokens, at up to 7 bytes each.
constexpr size_t kMaxEventBytes = 32 << 20;
constexpr size_t kMaxWithheldBytes = 64 << 10;
constexpr size_t kMaxQuotedBytes = 300;
constexpr std::string_view kDone = "[DONE]";

// False unless `list` is an array of token ids.
bool append_tokens(JsonValue list, std::vector<uint32_t>& tokens) {
  for (JsonValue item : list.elements()) {
    const std::optional<int64_t> id = item.integer();
    if (!id || !std::in_range<uint32_t>(*id)) return false;
    tokens.push_back(static_cast<uint32_t>(*id));
  }
  return list.is_array();
}

void write_event(std::string_view data, std::string& out) {
  out.append("data: ").append(data) += "\n\n";
}

}  // namespace

Stitcher::Stitcher(const Terms& terms) : terms_(terms) { answer_.obstacle = terms.obstacle; }

void Stitcher::begin_leg() {
  state_ = State::open;
  leg_ = {};
  if (!answer_.has_begun) return;
  leg_.earlier = {answer_.prompt_tokens, answer_.output_tokens};
  leg_.earlier_characters = count_characters(answer_.text);
}

void Stitcher::feed(std::string_view bytes, std::string& out) {
  while (state_ == State::open && !bytes.empty()) {
    if (const auto event = leg_.splitter.next(bytes)) {
      if (!event->comments.empty()) out.append(event->comments) += '\n';
      if (!event->data.empty()) take_event(event->data, out);
    } else if (leg_.splitter.pending_bytes() > kMaxEventBytes) {
      break_leg("the engine sent an event of over 32 MiB");
    }
  }
}

void Stitcher::take_event(std::string_view data, std::string& out) {
  if (data == kDone) {
    if (!answer_.is_finished && !answer_.obstacle) return break_leg("the engine ended it early");
    leg_.has_ended = true;
    out += leg_.withheld;
    write_event(kDone, out);
    state_ = State::done;
    return;
  }
  const auto json = JsonView::parse(data);
  if (!json) return break_leg("the engine sent an event that is not JSON");
  if (const JsonValue error = (*json)["error"]; !error.is_missing_or_null()) {
    take_error(error, data, out);
  } else if ((*json)["object"].equals("error")) {
    take_error(json->root(), data, out);
  } else {
    take_chunk(*json, out);
  }
}

void Stitcher::take_error(JsonValue error, std::string_view data, std::string& out) {
  // Any engine would refuse this request. Once there is output, the code says little: old engines
  // give 400 for their own death.
  const int64_t code = error["code"].integer().value_or(0);
  if (code >= 400 && code < 500 && !answer_.has_begun) {
    write_event(data, out);
    write_event(kDone, out);
    state_ = State::done;
    return;
  }
  const std::string message = (error.is_object() ? error["message"] : error).string().value_or("");
  break_leg("the engine reported an error (" + message.substr(0, kMaxQuotedBytes) + ")");
}

void Stitcher::take_chunk(const JsonView& json, std::string& out) {
  const Chunk chunk = Chunk::read(json);
  if (chunk.finish_reason.equals("abort") || chunk.finish_reason.equals("error")) {
    return break_leg("the engine aborted it");
  }
  if (!identity_) identity_ = Identity::of(json);
  if (chunk.has_choice && !std::exchange(leg_.has_prompt, true) && !take_prompt(chunk)) {
    state_ = State::other_context;
  } else if (!chunk.has_choice) {
    usage_sent_ |= json["usage"].is_object();
    write_chunk(json, plain_edit(), out);
  } else if (chunk.has_role && !chunk.shows_output() && !chunk.finish_reason &&
             chunk.token_ids.elements().empty()) {
    if (leg_.earlier || ++leg_.roles <= roles_sent_) return;
    ++roles_sent_;
    write_chunk(json, plain_edit(), out);
  } else {
    take_output(json, chunk, out);
  }
}

// False if a continuation does not start from the answer's context.
bool Stitcher::take_prompt(const Chunk& chunk) {
  if (answer_.obstacle && !leg_.earlier) return true;
  std::vector<uint32_t> prompt;
  const bool is_listed = append_tokens(chunk.prompt_token_ids, prompt) && !prompt.empty();
  if (leg_.earlier) return is_listed && prompt == answer_.context;
  answer_.prompt_tokens = prompt.size();
  answer_.context = std::move(prompt);
  if (!is_listed) give_up(Obstacle::no_token_ids);
  return true;
}

void Stitcher::take_output(const JsonView& json, const Chunk& chunk, std::string& out) {
  const size_t tokens_before = leg_.withheld_tokens.size();
  const bool has_ids = append_tokens(chunk.token_ids, leg_.withheld_tokens);
  ChunkEdit edit = plain_edit();
  if (!chunk.shows_output() && !chunk.finish_reason) {
    // An engine that is not asked for token ids does not send such a chunk.
    const bool is_ours = edit.hides_token_ids && chunk.has_empty_delta && !chunk.has_logprobs;
    if (!is_ours) write_chunk(json, edit, leg_.withheld);
    if (leg_.withheld.size() + leg_.withheld_tokens.size() <= kMaxWithheldBytes) return;
    give_up(Obstacle::unclear_seam);
    advance(chunk, 0);
    out += std::exchange(leg_.withheld, {});
    return;
  }
  if (is_misparsed(chunk)) {
    give_up(Obstacle::parser_state);
    return break_leg("the next engine's parser did not continue the text");
  }
  leg_.has_shown_output = true;
  if (!has_ids && !chunk.finish_reason) give_up(Obstacle::no_token_ids);
  if (chunk.has_tool_call) give_up(Obstacle::tool_call);
  advance(chunk, leg_.withheld_tokens.size() - tokens_before);
  release_text(chunk, edit);
  out += std::exchange(leg_.withheld, {});
  write_chunk(json, edit, out);
  if (edit.stop) end(out);
  if (answer_.obstacle) give_up(*answer_.obstacle);
}

// Some tool parsers decide by the first character of the output, and a continuation's comes from
// the middle of the answer. Before a bracket they then make a tool call of the rest, or swallow it.
bool Stitcher::is_misparsed(const Chunk& chunk) const {
  if (!leg_.earlier || leg_.has_shown_output || !terms_.is_chat) return false;
  // The token that ends an answer has no text.
  return chunk.shows_output() ? chunk.has_tool_call && chunk.text.empty()
                              : leg_.withheld_tokens.size() > 1;
}

void Stitcher::advance(const Chunk& chunk, size_t new_tokens) {
  std::vector<uint32_t>& tokens = leg_.withheld_tokens;
  if (!answer_.obstacle)
    answer_.context.insert(answer_.context.end(), tokens.begin(), tokens.end());
  answer_.output_tokens += tokens.size();
  tokens.clear();

  answer_.has_begun = true;
  answer_.has_reasoned |= chunk.has_reasoning;
  answer_.is_reasoning = chunk.has_reasoning && chunk.text.empty();
  answer_.is_finished |= static_cast<bool>(chunk.finish_reason);
  // An engine holds text back for a stop string, in its tool parser, and when the last of several
  // tokens ends inside a character.
  answer_.characters_held_by_engine = leg_.earlier ? 0 : terms_.stops.held_characters();
  answer_.is_settled =
      answer_.characters_held_by_engine == 0 && !terms_.offers_tools && new_tokens == 1;
}

void Stitcher::release_text(const Chunk& chunk, ChunkEdit& edit) {
  std::string& text = answer_.text;
  const size_t searched = text.size();
  text += chunk.text;
  size_t end = text.size();
  if (leg_.earlier) {
    const bool may_stop = answer_.output_tokens > terms_.min_tokens;
    if (const auto match = may_stop ? terms_.stops.find(text, searched) : std::nullopt) {
      end = match->text_end;
      edit.stop = match->stop;
    } else if (!chunk.finish_reason && !chunk.has_tool_call) {
      end = without_last_characters(text, terms_.stops.held_characters()).size();
    }
  }
  end = std::max(end, answer_.sent_bytes);
  edit.text = std::string_view(text).substr(answer_.sent_bytes, end - answer_.sent_bytes);
  answer_.sent_bytes = end;
}

ChunkEdit Stitcher::plain_edit() const {
  return {.identity = *identity_,
          .is_chat = terms_.is_chat,
          .hides_token_ids = !terms_.wants_token_ids && !terms_.obstacle,
          .earlier = leg_.earlier,
          .earlier_characters = leg_.earlier_characters};
}

void Stitcher::end_if_finished(std::string& out) {
  if (state_ == State::done || !answer_.is_finished) return;
  const bool owes_usage = terms_.wants_usage && !usage_sent_;
  const bool knows_usage = !terms_.obstacle && answer_.obstacle != Obstacle::no_token_ids;
  const bool others_may_be_open = terms_.obstacle == Obstacle::several_choices && !usage_sent_;
  if ((knows_usage || !owes_usage) && !others_may_be_open) end(out);
}

void Stitcher::end(std::string& out) {
  if (terms_.wants_usage && !usage_sent_) {
    write_usage_chunk(*identity_, {answer_.prompt_tokens, answer_.output_tokens}, out);
  }
  write_event(kDone, out);
  state_ = State::done;
}

void Stitcher::break_leg(std::string cause) {
  state_ = State::broken;
  cause_ = std::move(cause);
}

size_t Stitcher::kept_bytes() const { return answer_.kept_bytes() + leg_.splitter.pending_bytes(); }

void Stitcher::give_up(Obstacle obstacle) {
  if (!answer_.obstacle) answer_.obstacle = obstacle;
  answer_.context = std::vector<uint32_t>();
  // A stop string may still begin in the last text that was sent.
  const size_t spare =
      answer_.sent_bytes - std::min(answer_.sent_bytes, terms_.stops.longest_bytes());
  answer_.text = answer_.text.substr(spare);
  answer_.sent_bytes -= spare;
}

}  // namespace warmroute::resume
