//! The attributes of `packhost-sdk`, which re-exports and documents them.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Error, Expr, ItemFn, Lit, LitStr, Meta, parse_macro_input};

/// Makes a function a node: `fn name(ctx: &Context, input: In) -> Result<Out>`.
///
/// The node is named after the function, with `-` for `_`, unless the attribute says
/// `name = "…"`. The function's doc comment is the node's description.
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut name: Option<LitStr> = None;
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("name") {
            return Err(option.error("the only option is `name = \"…\"`"));
        }
        name = Some(option.value()?.parse()?);
        Ok(())
    });
    parse_macro_input!(options with parser);
    let function = parse_macro_input!(item as ItemFn);
    let problem = check_node(&function, name.as_ref()).err().map(Error::into_compile_error);
    let metadata = node_metadata(&function, name);
    quote!(#function #metadata #problem).into()
}

/// Derives `Serialize`, `Deserialize` and `JsonSchema`, so that a type can be a node's
/// input or output, or a pack's settings. `#[serde(…)]` attributes work below it.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    let item = parse_macro_input!(item as DeriveInput);
    quote! {
        #[derive(
            ::packhost_sdk::serde::Serialize,
            ::packhost_sdk::serde::Deserialize,
            ::packhost_sdk::schemars::JsonSchema,
        )]
        #[serde(crate = "::packhost_sdk::serde")]
        #[schemars(crate = "::packhost_sdk::schemars")]
        #item
    }
    .into()
}

fn check_node(function: &ItemFn, name: Option<&LitStr>) -> syn::Result<()> {
    let signature = &function.sig;
    if let Some(keyword) = signature.asyncness {
        let message = "a node is not async: calls block, and `call_tools` makes several at once";
        return Err(Error::new_spanned(keyword, message));
    }
    if signature.inputs.len() != 2 {
        let message = "a node takes two arguments: `(ctx: &Context, input: YourInput)`";
        return Err(Error::new_spanned(signature, message));
    }
    match name {
        Some(name) if name.value().contains('.') => {
            Err(Error::new_spanned(name, "a node's name has no dots"))
        }
        _ => Ok(()),
    }
}

/// A module shares the function's name, so that `pack!` finds both by one path.
fn node_metadata(function: &ItemFn, name: Option<LitStr>) -> Tokens {
    let (visibility, ident) = (&function.vis, &function.sig.ident);
    let name = name.map_or_else(|| ident.unraw().to_string().replace('_', "-"), |n| n.value());
    let description = doc_comment(&function.attrs);
    quote! {
        #[doc(hidden)]
        #visibility mod #ident {
            pub const NAME: &str = #name;
            pub const DESCRIPTION: &str = #description;
        }
    }
}

fn doc_comment(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(pair) if pair.path.is_ident("doc") => match &pair.value {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
            _ => None,
        },
        _ => None,
    });
    lines.map(|line| line.trim().to_owned()).collect::<Vec<_>>().join("\n")
}
