//! Finds which file of a crate uses which, following aliases, globs and re-exports.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};

/// Text by path, such as `store/mod.rs`.
pub type Sources = BTreeMap<String, String>;

type Path = Vec<String>;

/// Globs can lead round in a circle, and no real chain of re-exports is this long.
const MAX_HOPS: usize = 8;

pub struct Imports {
    pub by_file: BTreeMap<String, BTreeSet<String>>,
    /// Each says that a file has methods of another file's type.
    pub split_types: Vec<String>,
}

/// A file, or a `mod { }` within one.
#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    aliases: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Every path that it names, but for those that it only re-exports.
    used: BTreeSet<Path>,
    /// The types of its `impl` blocks that have no trait.
    implemented: Vec<Path>,
}

/// What a path leads to.
enum Found {
    Module(Path),
    ItemOf(Path),
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Path, Module>,
    current: Path,
}

impl Imports {
    pub fn of(sources: &Sources) -> Self {
        let mut all = Crate::default();
        for (file, text) in sources {
            let parts = file.trim_end_matches(".rs").split('/');
            all.current =
                parts.filter(|part| !["mod", "lib"].contains(part)).map(Into::into).collect();
            all.module().file.clone_from(file);
            all.visit_file(&syn::parse_file(text).unwrap());
        }
        let mut imports = Self { by_file: BTreeMap::new(), split_types: Vec::new() };
        for (name, module) in &all.modules {
            let other_file =
                |path: &Path| all.file_of(name, path).filter(|file| **file != module.file);
            let imported = module.used.iter().filter_map(other_file).cloned();
            imports.by_file.entry(module.file.clone()).or_default().extend(imported);
            for path in module.implemented.iter().filter(|path| other_file(path).is_some()) {
                imports.split_types.push(format!(
                    "{} has methods of `{}`",
                    module.file,
                    path.join("::")
                ));
            }
        }
        imports
    }
}

impl Crate {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    fn file_of(&self, from: &Path, path: &[String]) -> Option<&String> {
        match self.resolve(from, path, 0)? {
            // Naming an enclosing module uses nothing of it yet.
            Found::Module(module) if from.starts_with(&module) => None,
            Found::Module(module) | Found::ItemOf(module) => Some(&self.modules[&module].file),
        }
    }

    /// `None` for what is not this crate's.
    fn resolve(&self, from: &Path, path: &[String], hops: usize) -> Option<Found> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ => match self.look_up(&at, name, index + 1 == path.len(), hops)? {
                    Found::Module(module) => at = module,
                    item @ Found::ItemOf(_) => return Some(item),
                },
            }
        }
        Some(Found::Module(at))
    }

    fn look_up(&self, at: &Path, name: &String, is_last: bool, hops: usize) -> Option<Found> {
        let module = self.modules.get(at).filter(|_| hops < MAX_HOPS)?;
        let child = [&at[..], std::slice::from_ref(name)].concat();
        let alias = module.aliases.get(name);
        let is_item = module.defined.contains(name) || alias.is_some();
        if self.modules.contains_key(&child) && !(is_last && is_item) {
            return Some(Found::Module(child));
        }
        if module.defined.contains(name) {
            return Some(Found::ItemOf(at.clone()));
        }
        if let Some(alias) = alias {
            return self.resolve(at, alias, hops + 1);
        }
        module.globs.iter().find_map(|glob| match self.resolve(at, glob, hops + 1)? {
            Found::Module(source) => self.look_up(&source, name, is_last, hops + 1),
            Found::ItemOf(_) => None,
        })
    }

    fn add_use(&mut self, mut path: Path, tree: &syn::UseTree, is_reexport: bool) {
        let (name, alias) = match tree {
            syn::UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.add_use(path, &next.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(path.clone(), tree, is_reexport));
            }
            syn::UseTree::Glob(_) => {
                self.module().globs.push(path.clone());
                self.module().used.insert(path);
                return;
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(rename) => {
                (rename.ident.to_string(), Some(rename.rename.to_string()))
            }
        };
        if name != "self" {
            path.push(name);
        }
        let alias = alias.unwrap_or_else(|| path.last().unwrap().clone());
        let is_of_child = !["crate", "super"].contains(&path[0].as_str());
        if !(is_reexport && is_of_child) {
            self.module().used.insert(path.clone());
        }
        self.module().aliases.insert(alias, path);
    }

    /// Macros and attributes are not parsed, so their paths are picked from their tokens.
    fn add_tokens(&mut self, tokens: TokenStream, reads_strings: bool) {
        let mut path = Path::new();
        let mut colons = 0;
        for token in tokens {
            match &token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    colons = 0;
                }
                _ => {
                    self.add_path(std::mem::take(&mut path));
                    colons = 0;
                    match token {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.add_tokens(group.stream(), reads_strings),
                        TokenTree::Literal(text) if reads_strings => {
                            self.add_path(
                                text.to_string()
                                    .trim_matches('"')
                                    .split("::")
                                    .map(Into::into)
                                    .collect(),
                            );
                        }
                        _ => {}
                    }
                }
            }
        }
        self.add_path(path);
    }

    fn add_path(&mut self, path: Path) {
        // A lone lower-case word is a variable, or was imported by a `use` that is counted itself.
        if path.len() > 1 || path.first().is_some_and(|name| name.starts_with(char::is_uppercase)) {
            self.module().used.insert(path);
        }
    }
}

fn names_of(path: &syn::Path) -> Path {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

impl Visit<'_> for Crate {
    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Const(it) => Some(&it.ident),
            syn::Item::Enum(it) => Some(&it.ident),
            syn::Item::Fn(it) => Some(&it.sig.ident),
            syn::Item::Macro(it) => it.ident.as_ref(),
            syn::Item::Static(it) => Some(&it.ident),
            syn::Item::Struct(it) => Some(&it.ident),
            syn::Item::Trait(it) => Some(&it.ident),
            syn::Item::Type(it) => Some(&it.ident),
            _ => None,
        };
        self.module().defined.extend(name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let Some((_, items)) = &item.content else { return };
        let file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        self.module().file = file;
        items.iter().for_each(|item| self.visit_item(item));
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Path::new(), &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if let (None, syn::Type::Path(own)) = (&item.trait_, &*item.self_ty) {
            self.module().implemented.push(names_of(&own.path));
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(names_of(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone(), false);
    }

    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        if !attribute.path().is_ident("doc") {
            self.add_tokens(attribute.meta.to_token_stream(), true);
        }
    }
}
