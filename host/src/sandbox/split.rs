//! Takes a component's memory apart from its code.
//!
//! Python packs differ only in the small module that holds their memory. With that module made an
//! import, the rest is the same in all of them, and is compiled once.

use std::ops::Range;

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    ComponentImportSection, ComponentSection, ComponentTypeRef, CoreTypeSection, ModuleType,
};
use wasmparser::types::{EntityType, TypesRef};
use wasmparser::{BinaryReader, Parser, Payload, TypeRef, Validator};

use super::engine::TABLES_PER_PLACE;

/// The name under which the shell imports the module.
pub(super) const MEMORY_IMPORT: &str = "packhost-memory";
/// Less than this compiles quickly enough.
const MIN_SHELL_SIZE: usize = 1 << 20;
const HEADER_SIZE: usize = 8;
const MODULE_SECTION_ID: u8 = 1;
const CORE_TYPE_SECTION_ID: u8 = 3;

/// A component in two parts. An instance of it takes one place in the pool.
pub(super) struct Split<'a> {
    /// The component, with an import in place of its first module.
    pub shell: Vec<u8>,
    /// That module.
    pub memory: &'a [u8],
}

impl<'a> Split<'a> {
    /// `None` unless the first module has the only memory, and much code lies outside it.
    pub(super) fn of(component: &'a [u8]) -> Option<Self> {
        let (section, module) = first_module(component)?;
        if component.len() - section.len() < MIN_SHELL_SIZE {
            return None;
        }
        let pages = pages_wanted(component)?;
        let types = Validator::new().validate_all(module).ok()?;
        if types.as_ref().memory_count() != 1 {
            return None;
        }

        let mut declaration = CoreTypeSection::new();
        declaration.ty().module(&module_type(types.as_ref(), pages)?);
        let mut import = ComponentImportSection::new();
        import.import(MEMORY_IMPORT, ComponentTypeRef::Module(0));

        let mut shell = component[..section.start].to_vec();
        declaration.append_to_component(&mut shell);
        import.append_to_component(&mut shell);
        shell.extend(&component[section.end..]);
        Some(Self { shell, memory: module })
    }
}

/// Its section's place, and its bytes. `None` if the component has core types of its own, which
/// one more would renumber.
fn first_module(component: &[u8]) -> Option<(Range<usize>, &[u8])> {
    let mut reader = BinaryReader::new(component, 0);
    reader.read_bytes(HEADER_SIZE).ok()?;
    let mut first = None;
    while !reader.eof() {
        let start = reader.current_position();
        let id = reader.read_u8().ok()?;
        let content = reader.read_reader().ok()?.range();
        match id {
            CORE_TYPE_SECTION_ID => return None,
            MODULE_SECTION_ID if first.is_none() => {
                first = Some((start..content.end, &component[content]));
            }
            _ => {}
        }
    }
    first
}

/// The largest memory that any module imports. `None` if an instance needs several places.
fn pages_wanted(component: &[u8]) -> Option<u64> {
    let mut pages = 0;
    let mut memories = 0_u32;
    let mut tables = 0_u32;
    for payload in Parser::new(0).parse_all(component) {
        match payload.ok()? {
            Payload::MemorySection(section) => memories = memories.checked_add(section.count())?,
            Payload::TableSection(section) => tables = tables.checked_add(section.count())?,
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    if let TypeRef::Memory(memory) = import.ok()?.ty {
                        pages = pages.max(memory.initial);
                    }
                }
            }
            _ => {}
        }
    }
    (memories == 1 && tables <= TABLES_PER_PLACE).then_some(pages)
}

/// The module's imports and exports. Its memory is declared with `pages`, and not with its own
/// size, which differs from pack to pack.
fn module_type(types: TypesRef<'_>, pages: u64) -> Option<ModuleType> {
    let mut module = ModuleType::new();
    for (namespace, name, entity) in types.core_imports()? {
        let entity = declare(&mut module, types, entity, pages)?;
        module.import(namespace, name, entity);
    }
    for (name, entity) in types.core_exports()? {
        let entity = declare(&mut module, types, entity, pages)?;
        module.export(name, entity);
    }
    Some(module)
}

fn declare(
    module: &mut ModuleType,
    types: TypesRef<'_>,
    entity: EntityType,
    pages: u64,
) -> Option<wasm_encoder::EntityType> {
    let reference = match entity {
        EntityType::Func(id) => {
            let index = module.type_count();
            let signature = RoundtripReencoder.func_type(types[id].unwrap_func().clone()).ok()?;
            module.ty().func_type(&signature);
            TypeRef::Func(index)
        }
        EntityType::Memory(memory) => {
            TypeRef::Memory(wasmparser::MemoryType { initial: pages, ..memory })
        }
        EntityType::Table(table) => TypeRef::Table(table),
        EntityType::Global(global) => TypeRef::Global(global),
        _ => return None,
    };
    RoundtripReencoder.entity_type(reference).ok()
}
