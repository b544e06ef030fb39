//! A chat to its text, by the template and the variables that vLLM would choose.

use std::sync::Arc;

use minijinja::Value;
use serde_json::{Value as Json, json};

use crate::cache::{Cache, Memo};
use crate::conversation::Reader;
use crate::groups::GROUP_ITEMS;
use crate::message::normalize_tool;
use crate::python;
use crate::template::{Context, Rendered, Template};
use crate::value::{heap_bytes, to_value};
use crate::{Files, MAX_SHORT_BYTES, Result, Sink, Text, parse_optional, parse_within_budget};

/// Marks where the final message ends, for `continue_final_message`. The space shows whether the
/// template trims.
const END_MARK: &str = "CONTINUE_FINAL_MESSAGE_TAG ";

const USUAL_OPENING_BYTES: usize = 256;

pub struct Chat {
    plain: Variant,
    with_tools: Variant,
    special_tokens: Vec<(String, Value)>,
    variables: Memo,
    tools: Memo,
}

/// A template, or why there is none. That is no reason to refuse a tokenizer: it still serves text.
struct Variant {
    template: std::result::Result<Template, String>,
    messages: Memo,
}

impl Chat {
    pub fn new(files: &Files, config: &Json, cache: &Arc<Cache>) -> Result<Self> {
        let file = |text: &Text| {
            (text.size > 0).then(|| String::from_utf8_lossy(text.bytes()).into_owned())
        };
        let processor = named_template(&parse_optional(&files.processor_template)?, "default");
        let default = file(&files.template).or_else(|| named_template(config, "default"));
        let tool_use = file(&files.tool_template).or_else(|| named_template(config, "tool_use"));
        let variant = |source: Option<String>| Variant {
            template: file(&files.forced_template)
                .or(source)
                .ok_or_else(|| "the model has no chat template".to_string())
                .and_then(|source| Template::new(&source, cache)),
            messages: Memo::new(cache),
        };
        let fallback = parse_optional(&files.special_tokens)?;
        Ok(Self {
            plain: variant(processor.or(default.clone())),
            with_tools: variant(tool_use.or(default)),
            special_tokens: [&fallback, config].into_iter().flat_map(special_tokens).collect(),
            variables: Memo::new(cache),
            tools: Memo::new(cache),
        })
    }

    /// With `may_skip`, the text leaves out the groups of messages whose ids are in the cache.
    pub fn render(
        &self,
        messages: &[Text],
        tools: &Text,
        variables: &Text,
        may_skip: bool,
        sink: &Sink,
    ) -> Result<Rendered> {
        let variant = if tools.size == 0 { &self.plain } else { &self.with_tools };
        let template = variant.template.as_ref()?;
        let (variables, tools) = (self.variables_of(variables, sink)?, self.tools_of(tools, sink)?);
        let left_open = attribute(&variables, "continue_final_message").is_true();
        let context = |messages: Vec<Value>| Context {
            messages: messages.into(),
            tools: tools.clone(),
            groups: None,
            others: variables.clone(),
        };
        let reader = Reader { format: template.content_format, memo: &variant.messages, sink };
        let is_usable = |m: &Value| template.knows_developer_role || !has_role(m, "developer");
        if let Some(loops) = &template.loops
            && (may_skip && !left_open && messages.len() > GROUP_ITEMS + 1)
            && let Some(rendered) =
                reader.lazily(messages, is_usable, |all| template.resume(loops, context(all)))
        {
            return Ok(rendered?);
        }

        let size_hint = messages.iter().map(|raw| raw.size + 64).sum::<usize>();
        let mut conversation = Vec::with_capacity(messages.len());
        for (index, raw) in messages.iter().enumerate() {
            conversation.push(if left_open && index + 1 == messages.len() {
                sink.take_new_bytes(raw.size)?;
                to_value(&mark_end(reader.normalized(raw)?)?)
            } else if size_hint <= MAX_SHORT_BYTES {
                reader.parse(raw)?.0
            } else {
                reader.remembered(raw)?
            });
        }
        if !conversation.iter().all(is_usable) {
            conversation = developer_as_system(conversation)?;
        }
        let text = template.render(context(conversation), size_hint + USUAL_OPENING_BYTES)?;
        Ok(Rendered::whole(if left_open { cut_at_mark(text)? } else { text }))
    }

    /// All that a template reads but the messages and the tools.
    fn variables_of(&self, raw: &Text, sink: &Sink) -> Result<Value> {
        self.variables.value(self.variables.key(raw.bytes()), || {
            sink.take_new_bytes(raw.size)?;
            let json = parse_within_budget(raw, sink)?;
            let given = json.as_object().into_iter().flatten();
            let given = given.map(|(name, value)| (name.clone(), to_value(value)));
            let defaults =
                self.special_tokens.iter().cloned().chain([("documents".into(), ().into())]);
            let bytes = heap_bytes(&json) + 128 * self.special_tokens.len();
            Ok((Value::from_pairs(defaults.chain(given)), bytes))
        })
    }

    fn tools_of(&self, raw: &Text, sink: &Sink) -> Result<Value> {
        if raw.size == 0 {
            return Ok(Value::from(()));
        }
        self.tools.value(self.tools.key(raw.bytes()), || {
            sink.take_new_bytes(raw.size)?;
            let given = parse_within_budget(raw, sink)?;
            let tools = given.as_array().into_iter().flatten().map(normalize_tool).collect();
            Ok((to_value(&tools), heap_bytes(&tools)))
        })
    }
}

/// `chat_template` is one text, which is the default, or a list of named ones.
fn named_template(config: &Json, name: &str) -> Option<String> {
    let found = match &config["chat_template"] {
        Json::Array(all) => &all.iter().find(|entry| entry["name"] == name)?["template"],
        only if name == "default" => only,
        _ => return None,
    };
    found.as_str().map(String::from)
}

fn special_tokens(config: &Json) -> impl Iterator<Item = (String, Value)> {
    let members = [config, &config["extra_special_tokens"]].into_iter().filter_map(Json::as_object);
    members.flatten().filter(|(name, _)| name.ends_with("_token")).filter_map(|(name, token)| {
        Some((name.clone(), token.as_str().or(token["content"].as_str())?.into()))
    })
}

fn attribute(value: &Value, name: &str) -> Value {
    value.get_attr(name).unwrap_or_default()
}

fn has_role(message: &Value, role: &str) -> bool {
    attribute(message, "role").as_str() == Some(role)
}

/// Developer messages become system messages, which merge into one unless there is only a first.
fn developer_as_system(mut conversation: Vec<Value>) -> Result<Vec<Value>> {
    let instructs = |message: &Value| has_role(message, "system") || has_role(message, "developer");
    if !conversation[1..].iter().any(instructs) {
        let first = conversation[0].clone();
        let keys = first.try_iter()?.filter(|key| key.as_str() != Some("tools"));
        conversation[0] = Value::from_pairs(keys.map(|key| match key.as_str() {
            Some("role") => (key, Value::from("system")),
            _ => (key.clone(), first.get_item(&key).unwrap_or_default()),
        }));
        return Ok(conversation);
    }
    let mut texts = Vec::new();
    for message in conversation.extract_if(.., |message| instructs(message)) {
        let content = attribute(&message, "content");
        texts.push(match content.as_str() {
            Some(text) => text.to_string(),
            None => {
                let parts = content.try_iter()?.map(|part| attribute(&part, "text").to_string());
                parts.collect::<Vec<_>>().join("\n")
            }
        });
    }
    texts.retain(|text| !text.is_empty());
    conversation.insert(0, to_value(&json!({"role": "system", "content": texts.join("\n\n")})));
    Ok(conversation)
}

fn mark_end(mut message: Json) -> Result<Json> {
    let last_text = match &mut message["content"] {
        Json::Array(parts) => parts.iter_mut().rev().find_map(|part| part.get_mut("text")),
        text => Some(text),
    };
    let Some(Json::String(text)) = last_text else {
        return Err("the final message has no text to continue".into());
    };
    text.push_str(END_MARK);
    Ok(message)
}

fn cut_at_mark(mut text: String) -> Result<String> {
    let mut end = text.rfind(END_MARK.trim_end()).ok_or("the template drops the final message")?;
    if !text[end..].starts_with(END_MARK) {
        end = text[..end].trim_end_matches(python::is_space).len();
    }
    text.truncate(end);
    Ok(text)
}
