//! Finds all that the body of a template's loop can read or change.
//!
//! An iteration whose inputs are those of an earlier one prints the same text, so it need not run.
//! The analysis errs one way only: it may list an input that is never read, and it gives up on a
//! loop that does anything whose effect it cannot list.

use minijinja::Value;
use minijinja::machinery::ast::{BinOp, BinOpKind, CallArg, Expr, ForLoop, Macro, Stmt};

/// What `loop` may be asked. Each follows from an item's index and its two neighbours.
const POSITIONS: [&str; 6] = ["index", "index0", "first", "last", "previtem", "nextitem"];
const PURE_FUNCTIONS: [&str; 4] = ["dict", "namespace", "raise_exception", "range"];
const PURE_METHODS: [&str; 16] = [
    "capitalize",
    "endswith",
    "find",
    "get",
    "items",
    "join",
    "keys",
    "lower",
    "lstrip",
    "replace",
    "rstrip",
    "split",
    "startswith",
    "strip",
    "upper",
    "values",
];

/// A variable and the constant keys after it, as in `messages[0].role`.
#[derive(Debug, PartialEq)]
pub struct Path {
    pub variable: String,
    pub keys: Vec<Value>,
}

#[derive(Debug, Default)]
pub struct LoopInputs {
    pub values: Vec<Path>,
    /// Numbers that the index is compared with. Only the comparison's result matters.
    pub thresholds: Vec<Path>,
    /// Lists that are read at the index, or one place from it.
    pub neighbours: Vec<Path>,
    /// The attributes of namespaces that the body sets, and so hands to the next iteration.
    pub state: Vec<Path>,
    /// Where the source names the loop's own `loop` variable.
    pub loop_offsets: Vec<usize>,
}

/// `macros` are those of the template's top level. `reassigned` are the names that any `set` of the
/// template assigns. None if the loop's iterations must all run.
pub fn inputs_of<'a>(
    each: &'a ForLoop<'a>,
    macros: &[&'a Macro<'a>],
    reassigned: &[&str],
) -> Option<LoopInputs> {
    if each.filter_expr.is_some() || each.recursive || !each.else_body.is_empty() {
        return None;
    }
    let mut walk = Walk { macros, ..Walk::default() };
    walk.bind(&each.target)?;
    walk.statements(&each.body, false)?;
    // A name that the body binds could stand for any namespace or function.
    let is_bound = |name: &str| walk.bound.contains(&name);
    let is_clear = !walk.found.state.iter().any(|path| is_bound(&path.variable))
        && !walk.called.iter().any(|name| is_bound(name) || reassigned.contains(name));
    is_clear.then_some(walk.found)
}

pub fn has_call(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(_)) || operands(expr).into_iter().any(has_call)
}

#[derive(Default)]
struct Walk<'m, 'a> {
    macros: &'m [&'a Macro<'a>],
    found: LoopInputs,
    bound: Vec<&'a str>,
    called: Vec<&'a str>,
}

// In these, `nested` says that `loop` and `break` belong to another loop, or to none.
impl<'a> Walk<'_, 'a> {
    fn statements(&mut self, statements: &'a [Stmt<'a>], nested: bool) -> Option<()> {
        statements.iter().try_for_each(|statement| self.statement(statement, nested))
    }

    fn statement(&mut self, statement: &'a Stmt<'a>, nested: bool) -> Option<()> {
        match statement {
            Stmt::EmitRaw(_) | Stmt::Continue(_) => Some(()),
            Stmt::Break(_) if nested => Some(()),
            Stmt::EmitExpr(node) => self.read(&node.expr, nested),
            Stmt::IfCond(node) => {
                self.read(&node.expr, nested)?;
                self.statements(&node.true_body, nested)?;
                self.statements(&node.false_body, nested)
            }
            Stmt::ForLoop(node) if !node.recursive => {
                self.bind(&node.target)?;
                node.filter_expr
                    .iter()
                    .chain([&node.iter])
                    .try_for_each(|e| self.read(e, nested))?;
                self.statements(&node.body, true)?;
                self.statements(&node.else_body, nested)
            }
            Stmt::Set(node) => {
                let is_new_namespace = matches!((&node.target, &node.expr), (Expr::Var(_), Expr::Call(call))
                    if is_variable(&call.expr, "namespace"));
                if !is_new_namespace {
                    self.bind(&node.target)?;
                }
                self.read(&node.expr, nested)
            }
            Stmt::SetBlock(node) if node.filter.is_none() => {
                self.bind(&node.target)?;
                self.statements(&node.body, nested)
            }
            Stmt::WithBlock(node) if node.assignments.is_empty() => {
                self.statements(&node.body, nested)
            }
            _ => None,
        }
    }

    fn bind(&mut self, target: &'a Expr<'a>) -> Option<()> {
        match target {
            Expr::Var(name) => self.bound.push(name.id),
            Expr::List(_) | Expr::Tuple(_) => {
                operands(target).into_iter().try_for_each(|item| self.bind(item))?;
            }
            _ => add(&mut self.found.state, path_of(target).filter(|path| path.keys.len() == 1)?),
        }
        Some(())
    }

    fn read(&mut self, expr: &'a Expr<'a>, nested: bool) -> Option<()> {
        match expr {
            Expr::Var(name) if name.id == "loop" => return nested.then_some(()),
            Expr::GetAttr(node) if !nested && is_variable(&node.expr, "loop") => {
                self.found.loop_offsets.push(node.expr.span().start_offset as usize);
                return POSITIONS.contains(&node.name).then_some(());
            }
            Expr::GetItem(node) if !nested && is_near_index(&node.subscript_expr) => {
                if let Some(list) = path_of(&node.expr) {
                    add(&mut self.found.neighbours, list);
                    return self.read(&node.subscript_expr, nested);
                }
            }
            Expr::BinOp(node) if !nested => {
                if let Some((index, threshold)) = compared_with_index(node) {
                    add(&mut self.found.thresholds, threshold);
                    return self.read(index, nested);
                }
            }
            Expr::Call(node) => {
                self.call(&node.expr, nested)?;
                return arguments(&node.args).try_for_each(|each| self.read(each, nested));
            }
            _ => {}
        }
        match path_of(expr) {
            Some(path) => add(&mut self.found.values, path),
            None => operands(expr).into_iter().try_for_each(|each| self.read(each, nested))?,
        }
        Some(())
    }

    fn call(&mut self, callee: &'a Expr<'a>, nested: bool) -> Option<()> {
        let name = match callee {
            Expr::GetAttr(method) if PURE_METHODS.contains(&method.name) => {
                return self.read(&method.expr, nested);
            }
            Expr::Var(name) => name.id,
            _ => return None,
        };
        if self.called.contains(&name) {
            return Some(());
        }
        self.called.push(name);
        let definitions: Vec<_> = self.macros.iter().filter(|each| each.name == name).collect();
        for definition in &definitions {
            definition.args.iter().try_for_each(|parameter| self.bind(parameter))?;
            definition.defaults.iter().try_for_each(|default| self.read(default, true))?;
            self.statements(&definition.body, true)?;
        }
        (!definitions.is_empty() || PURE_FUNCTIONS.contains(&name)).then_some(())
    }
}

fn add(paths: &mut Vec<Path>, path: Path) {
    if !paths.contains(&path) {
        paths.push(path);
    }
}

fn is_variable(expr: &Expr, name: &str) -> bool {
    matches!(expr, Expr::Var(variable) if variable.id == name)
}

fn is_index(expr: &Expr, names: &[&str]) -> bool {
    matches!(expr, Expr::GetAttr(node) if is_variable(&node.expr, "loop") && names.contains(&node.name))
}

fn is_near_index(expr: &Expr) -> bool {
    match expr {
        Expr::BinOp(node) => {
            matches!(node.op, BinOpKind::Add | BinOpKind::Sub)
                && is_index(&node.left, &["index0"])
                && node.right.as_const() == Some(Value::from(1))
        }
        _ => is_index(expr, &["index", "index0"]),
    }
}

fn compared_with_index<'e, 'a>(node: &'e BinOp<'a>) -> Option<(&'e Expr<'a>, Path)> {
    use BinOpKind::{Eq, Gt, Gte, Lt, Lte, Ne};
    let (index, other) = [(&node.left, &node.right), (&node.right, &node.left)]
        .into_iter()
        .find(|(index, _)| is_index(index, &["index", "index0"]))?;
    matches!(node.op, Eq | Ne | Lt | Lte | Gt | Gte).then_some((index, path_of(other)?))
}

fn path_of(expr: &Expr) -> Option<Path> {
    let (owner, key) = match expr {
        Expr::Var(name) if name.id != "loop" => {
            return Some(Path { variable: name.id.into(), keys: Vec::new() });
        }
        Expr::GetAttr(node) => (&node.expr, Value::from(node.name)),
        Expr::GetItem(node) => (&node.expr, node.subscript_expr.as_const()?),
        _ => return None,
    };
    let mut path = path_of(owner)?;
    path.keys.push(key);
    Some(path)
}

pub fn arguments<'e, 'a>(all: &'e [CallArg<'a>]) -> impl Iterator<Item = &'e Expr<'a>> {
    all.iter().map(|argument| {
        let (CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value)) = argument;
        value
    })
}

fn operands<'e, 'a>(expr: &'e Expr<'a>) -> Vec<&'e Expr<'a>> {
    match expr {
        Expr::Var(_) | Expr::Const(_) => Vec::new(),
        Expr::Slice(node) => [&node.start, &node.stop, &node.step]
            .into_iter()
            .flatten()
            .chain([&node.expr])
            .collect(),
        Expr::UnaryOp(node) => vec![&node.expr],
        Expr::BinOp(node) => vec![&node.left, &node.right],
        Expr::Compare(node) => node.ops.iter().map(|op| &op.expr).chain([&node.expr]).collect(),
        Expr::IfExpr(node) => {
            node.false_expr.iter().chain([&node.test_expr, &node.true_expr]).collect()
        }
        Expr::Filter(node) => arguments(&node.args).chain(&node.expr).collect(),
        Expr::Test(node) => arguments(&node.args).chain([&node.expr]).collect(),
        Expr::GetAttr(node) => vec![&node.expr],
        Expr::GetItem(node) => vec![&node.expr, &node.subscript_expr],
        Expr::Call(node) => arguments(&node.args).chain([&node.expr]).collect(),
        Expr::List(node) => node.items.iter().collect(),
        Expr::Tuple(node) => node.items.iter().collect(),
        Expr::Map(node) => node.keys.iter().chain(&node.values).collect(),
    }
}
