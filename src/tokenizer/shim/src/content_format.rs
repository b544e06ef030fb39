//! Whether a template takes a message's content as one string or as a list of parts. As in vLLM,
//! it takes parts if it loops over the content of a message.

use minijinja::machinery::ast::{Call, CallArg, Expr, ForLoop, Macro, Set, Stmt};

use crate::loop_inputs::arguments;

#[derive(Clone, Copy)]
pub enum ContentFormat {
    String,
    Parts,
}

pub fn detect<'a>(template: &'a Stmt<'a>) -> ContentFormat {
    let mut outline = Outline::default();
    outline.visit(std::slice::from_ref(template), None);
    let messages = outline.message_variables();
    let is_content = |expr: &Expr| {
        let path = path_of(elements_of(expr));
        path.strip_suffix(".content").is_some_and(|owner| messages.iter().any(|m| m == owner))
    };
    let takes_parts = outline.loops.iter().any(|&(each, within)| match (&each.iter, within) {
        (Expr::Var(name), None) => name.id == "content",
        (Expr::Var(name), Some(within)) => outline.arguments_for(within, name.id).any(is_content),
        (other, _) => is_content(other),
    });
    if takes_parts { ContentFormat::Parts } else { ContentFormat::String }
}

#[derive(Default)]
struct Outline<'a> {
    loops: Vec<(&'a ForLoop<'a>, Option<&'a Macro<'a>>)>,
    assignments: Vec<&'a Set<'a>>,
    calls: Vec<&'a Call<'a>>,
}

impl<'a> Outline<'a> {
    fn visit(&mut self, statements: &'a [Stmt<'a>], within: Option<&'a Macro<'a>>) {
        for statement in statements {
            match statement {
                Stmt::Template(node) => self.visit(&node.children, within),
                Stmt::EmitExpr(node) => self.find_calls(&node.expr),
                Stmt::ForLoop(node) => {
                    self.loops.push((node, within));
                    self.visit(&node.body, within);
                    self.visit(&node.else_body, within);
                }
                Stmt::IfCond(node) => {
                    self.find_calls(&node.expr);
                    self.visit(&node.true_body, within);
                    self.visit(&node.false_body, within);
                }
                Stmt::Set(node) => {
                    self.assignments.push(node);
                    self.find_calls(&node.expr);
                }
                Stmt::WithBlock(node) => self.visit(&node.body, within),
                Stmt::SetBlock(node) => self.visit(&node.body, within),
                Stmt::FilterBlock(node) => self.visit(&node.body, within),
                Stmt::CallBlock(node) => self.visit(&node.macro_decl.body, within),
                Stmt::Macro(node) => self.visit(&node.body, Some(node)),
                _ => {}
            }
        }
    }

    fn find_calls(&mut self, expr: &'a Expr<'a>) {
        let inner: Vec<&Expr> = match expr {
            Expr::Call(node) => {
                self.calls.push(node);
                arguments(&node.args).chain([&node.expr]).collect()
            }
            Expr::Filter(node) => arguments(&node.args).chain(&node.expr).collect(),
            Expr::IfExpr(node) => node.false_expr.iter().chain([&node.true_expr]).collect(),
            Expr::BinOp(node) => vec![&node.left, &node.right],
            Expr::UnaryOp(node) => vec![&node.expr],
            Expr::GetAttr(node) => vec![&node.expr],
            Expr::List(node) => node.items.iter().collect(),
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|expr| self.find_calls(expr));
    }

    /// The variables of the loops over `messages`, or over anything assigned from it.
    fn message_variables(&self) -> Vec<String> {
        let mut copies = Vec::new();
        for set in &self.assignments {
            let target = path_of(&set.target);
            if let Expr::Call(call) = &set.expr
                && path_of(&call.expr) == "namespace"
            {
                for argument in &call.args {
                    if let CallArg::Kwarg(name, value) = argument {
                        copies.push((format!("{target}.{name}"), path_of(elements_of(value))));
                    }
                }
            }
            copies.push((target, path_of(elements_of(&set.expr))));
        }
        let mut lists = vec!["messages".to_string()];
        while let Some(index) = copies.iter().position(|(_, source)| lists.contains(source)) {
            lists.push(copies.swap_remove(index).0);
        }
        lists.retain(|name| !name.is_empty());
        let loops = self.loops.iter().map(|(each, _)| each);
        let over_messages = loops.filter(|each| lists.contains(&path_of(elements_of(&each.iter))));
        over_messages.map(|each| path_of(&each.target)).collect()
    }

    /// What the template's calls pass as one parameter of a macro.
    fn arguments_for(&self, to: &Macro, parameter: &str) -> impl Iterator<Item = &'a Expr<'a>> {
        let position = to.args.iter().position(|name| path_of(name) == parameter);
        let calls = self.calls.iter().filter(move |call| path_of(&call.expr) == to.name);
        let given = calls.flat_map(|call| call.args.iter().enumerate());
        given.filter_map(move |(index, argument)| match argument {
            CallArg::Pos(value) if Some(index) == position => Some(value),
            CallArg::Kwarg(name, value) if *name == parameter => Some(value),
            _ => None,
        })
    }
}

/// Looks through filters, tests and slices.
fn elements_of<'e, 'a>(expr: &'e Expr<'a>) -> &'e Expr<'a> {
    match expr {
        Expr::Filter(node) => node.expr.as_ref().map_or(expr, elements_of),
        Expr::Test(node) => elements_of(&node.expr),
        Expr::Slice(node) => elements_of(&node.expr),
        _ => expr,
    }
}

/// "a.b" for `a.b` and `a['b']`; empty for what is not a variable.
fn path_of(expr: &Expr) -> String {
    match expr {
        Expr::Var(node) => node.id.to_string(),
        Expr::GetAttr(node) => format!("{}.{}", path_of(&node.expr), node.name),
        Expr::GetItem(node) => match &node.subscript_expr {
            Expr::Const(key) => format!("{}.{}", path_of(&node.expr), key.value),
            _ => String::new(),
        },
        _ => String::new(),
    }
}
