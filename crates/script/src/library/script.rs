//! A compiled sound object, linked to the native functions that it calls.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::unit::Factory;
use super::{Constructor, Instance, Kernel, Library, Setup, SetupError};
use crate::ir::object::ObjectProgram;
use crate::ir::unit::UnitDeclaration;

/// A compiled `soundobject`, from which an engine creates objects. Cloning only increments a reference count.
#[derive(Clone)]
pub struct Script(Arc<LinkedProgram>);

#[cfg_attr(not(feature = "runtime"), expect(dead_code, reason = "only the runtime reads some of the fields"))]
struct LinkedProgram {
    origin: PathBuf,
    /// The checksum of the source files, or `None` if the program was loaded from a bank.
    source_digest: Option<u32>,
    program: ObjectProgram,
    /// The implementation of each entry of `program.natives`.
    kernels: Vec<Kernel>,
    units: Vec<(&'static UnitDeclaration, Factory)>,
    /// The constructor of each entry of `program.objects`.
    constructors: Vec<Constructor>,
    /// The VM's executable form of the program. The type is erased because the VM depends on this crate.
    #[cfg(feature = "runtime")]
    prepared: std::sync::OnceLock<Arc<dyn std::any::Any + Send + Sync>>,
    /// The loader's record of how the script was loaded. The type is erased because the loader depends on this crate.
    #[cfg(feature = "runtime")]
    provenance: std::sync::OnceLock<Box<dyn std::any::Any + Send + Sync>>,
}

/// Identifies a [`Script`] without keeping its program and its audio in memory. Equality is that of `Script::ptr_eq`.
#[cfg(feature = "runtime")]
#[doc(hidden)]
#[derive(Clone)]
pub struct WeakScript(std::sync::Weak<LinkedProgram>);

#[cfg(feature = "runtime")]
impl WeakScript {
    /// Returns the script, unless all of its clones have been dropped.
    pub fn upgrade(&self) -> Option<Script> {
        self.0.upgrade().map(Script)
    }
}

#[cfg(feature = "runtime")]
impl PartialEq for WeakScript {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

#[cfg(feature = "runtime")]
impl Eq for WeakScript {}

#[cfg(feature = "runtime")]
impl std::hash::Hash for WeakScript {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.as_ptr().hash(state);
    }
}

#[cfg(feature = "runtime")]
#[doc(hidden)]
impl Script {
    /// Returns a reference that does not keep the script in memory.
    pub fn downgrade(&self) -> WeakScript {
        WeakScript(Arc::downgrade(&self.0))
    }

    /// Attaches the loader's record of how the script was loaded. Only the first call has an effect.
    pub fn set_provenance(&self, provenance: impl Send + Sync + 'static) {
        self.0.provenance.get_or_init(|| Box::new(provenance));
    }

    /// Returns the value that was passed to [`Self::set_provenance`], if it has the type `T`.
    pub fn get_provenance<T: 'static>(&self) -> Option<&T> {
        self.0.provenance.get()?.downcast_ref()
    }
}

impl Script {
    /// Links `program` to `library`, which must contain every function and type that the program uses.
    #[doc(hidden)]
    pub fn link(program: ObjectProgram, library: &Library, origin: &Path, source_digest: Option<u32>) -> Self {
        let kernels = program.natives.iter().map(|key| library.kernels[key].clone()).collect();
        let object_types = program.objects.iter().filter_map(|object| library.object_type(&object.type_name));
        Self(Arc::new(LinkedProgram {
            origin: origin.to_owned(),
            source_digest,
            constructors: object_types.map(|object_type| object_type.create).collect(),
            units: library.units.clone(),
            kernels,
            program,
            #[cfg(feature = "runtime")]
            prepared: Default::default(),
            #[cfg(feature = "runtime")]
            provenance: Default::default(),
        }))
    }

    /// Returns the name of the sound object.
    pub fn name(&self) -> &str {
        &self.0.program.name
    }

    /// Returns the path of the script, the bank or the auditioned file that the sound object came from.
    pub fn origin(&self) -> &Path {
        &self.0.origin
    }

    /// Returns a checksum of the source files or of the bank's program, which does not depend on the compiler version.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    pub fn checksum(&self) -> u32 {
        self.0.source_digest.unwrap_or_else(|| self.program().checksum())
    }

    /// Whether another clone of this script exists.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Returns the compiled program.
    #[doc(hidden)]
    #[inline]
    pub fn program(&self) -> &ObjectProgram {
        &self.0.program
    }

    /// Returns the implementation of each native function that the program calls.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    #[inline]
    pub fn kernels(&self) -> &[Kernel] {
        &self.0.kernels
    }

    /// Whether `self` and `other` are clones of one script.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    #[inline]
    pub fn ptr_eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Returns the VM's executable form of the program. `prepare` runs once, and all objects share its result.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    pub fn get_or_prepare<T: Send + Sync + 'static>(&self, prepare: fn(&ObjectProgram) -> T) -> Arc<T> {
        let prepared = self.0.prepared.get_or_init(|| Arc::new(prepare(self.program())));
        prepared.clone().downcast().unwrap_or_else(|_| unreachable!("only the VM prepares programs, with one type `T`"))
    }

    /// Returns the factory of the custom unit named `name`.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    pub fn find_unit_factory(&self, name: &str) -> Option<Factory> {
        self.0.units.iter().find(|(declaration, _)| declaration.name == name).map(|(_, factory)| *factory)
    }

    /// Creates the native objects of one instance of the sound object.
    #[doc(hidden)]
    pub fn create_objects(&self) -> Result<Vec<Instance>, SetupError> {
        let objects = &self.0.program.objects;
        let mut table_counts = HashMap::new();
        for object in objects {
            *table_counts.entry(&object.type_name).or_insert(0) += usize::from(object.table.is_some());
        }
        let instances = objects.iter().zip(&self.0.constructors).map(|(object, create)| {
            let tables = table_counts[&object.type_name];
            create(&Setup { table: object.table.as_ref(), text: object.text.as_deref(), tables })
        });
        instances.collect()
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Script").field(&self.name()).finish()
    }
}
