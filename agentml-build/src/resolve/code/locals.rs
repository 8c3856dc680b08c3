//! `_args` and the lets of a tool. Each is a variable that only its own tool's expressions can name.

use indexmap::IndexMap;

use super::Variable;
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Document, ExprId};
use crate::resolve::chats::Chats;
use crate::resolve::code::term::VariableId;

#[derive(Clone, Copy)]
pub(crate) struct Local {
    pub(crate) tool: usize,
    /// The expression that names it first. No earlier one sees it.
    pub(crate) location: ExprId,
}

/// The locals of each tool.
pub(super) struct Scopes(Vec<Vec<VariableId>>);

/// A key that no code can spell.
fn hidden(id: VariableId) -> String {
    format!("\0{id}")
}

impl Scopes {
    pub(super) fn declare(
        document: &Document,
        chats: &Chats,
        variables: &mut IndexMap<String, Variable>,
        is_name: impl Fn(ExprId) -> bool,
        report: &mut Report,
    ) -> Self {
        let mut scopes = Vec::new();
        for (position, (tool, resolved)) in document.tools.iter().zip(&chats.tools).enumerate() {
            let mut own: Vec<VariableId> = Vec::new();
            for location in tool.locals() {
                let name = &document.expressions[location].text;
                let siblings = own.iter().map(|&id| &variables[id]);
                let mut same = siblings
                    .chain(variables.get(name.as_str()))
                    .filter(|other| other.name == name.as_str());
                if let Some(other) = same.next() {
                    report
                        .error(
                            Code::DuplicateId,
                            name.span(),
                            format!("the name `{name}` is taken"),
                        )
                        .related(other.span, "declared here");
                } else if !is_name(location) {
                    report.error(
                        Code::InvalidAttribute,
                        name.span(),
                        format!("`{name}` cannot be the name of a variable in ECMAScript"),
                    );
                }
                let mut callees = tool.callees().zip(&resolved.callees);
                let fetched = callees
                    .find(|((own, _), _)| *own == Some(location))
                    .and_then(|(_, own)| own.result);
                let variable = Variable {
                    name: name.to_string(),
                    span: name.span(),
                    schema: if location == tool.args { Some(resolved.bound) } else { fetched },
                    is_script_global: true,
                    local: Some(Local { tool: position, location }),
                };
                own.push(variables.insert_full(hidden(variables.len()), variable).0);
            }
            scopes.push(own);
        }
        Self(scopes)
    }

    /// Runs `work` while `variables` has the locals that `expression` sees under their own names.
    pub(super) fn within<T>(
        &self,
        tool: Option<usize>,
        expression: ExprId,
        variables: &mut IndexMap<String, Variable>,
        work: impl FnOnce(&IndexMap<String, Variable>) -> T,
    ) -> T {
        let own = tool.map_or(&[][..], |tool| &self.0[tool]);
        for &id in own {
            if variables[id].local.is_some_and(|local| local.location <= expression) {
                // A name that is taken has been reported.
                _ = variables.replace_index(id, variables[id].name.clone());
            }
        }
        let result = work(variables);
        for &id in own {
            _ = variables.replace_index(id, hidden(id));
        }
        result
    }
}
